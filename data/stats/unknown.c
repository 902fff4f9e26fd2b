// Tables whose columns have no roles yet: every cell is looked at as text.
#include "data/stats/column_stats.h"

#include "runtime/base/log.h"
#include "runtime/base/units.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static void take_columns(DataStats *stats, const Names *names, bool has_header, const char *path) {
    bool same = stats->unknown && stats->column_count == names->count;
    for (int c = 0; same && has_header && c < names->count; c++) {
        same = cell_equals(cell_of(names->items[c]), stats->columns[c].name);
    }
    if (stats->column_count > 0 && !same) {
        fail(EXIT_INPUT, "%s: its columns are not those of the first file", path);
    }
    for (int c = 0; !same && c < names->count; c++) {
        char *name = has_header ? names->items[c] : text_format("column%d", c + 1);
        stats_add_column(stats, name, ROLE_NONE, names->count);
    }
    stats->unknown = true;
    stats->has_header = has_header;
}

// 2017-05-06 and 06/05/2017, with or without a time.
static bool is_time(Cell cell) {
    int digits = 0, marks = 0;
    for (size_t i = 0; i < MIN(cell.length, 10); i++) {
        digits += cell.at[i] >= '0' && cell.at[i] <= '9';
        marks += cell.at[i] == '-' || cell.at[i] == '/';
    }
    return digits == 8 && marks == 2;
}

static void count_value(ColumnStats *column, Cell cell) {
    uint64_t number;
    distinct_add(&column->distinct,
                 cell_whole(cell, &number) ? number : XXH3_64bits(cell.at, cell.length));
}

// Counts the items of a cell that is a list, and returns whether it is one.
static bool count_list(ColumnStats *column, Cell cell) {
    const char *separator = "|^" PARQUET_LIST_SEPARATOR, *end = cell.at + cell.length;
    while (*separator && !memchr(cell.at, *separator, cell.length)) {
        separator++;
    }
    if (!*separator || (column->list_separator && column->list_separator != *separator)) {
        return false;
    }
    column->list_separator = *separator;
    column->lists++;
    for (const char *at = cell.at, *stop; at < end; at = stop + 1) {
        stop = memchr(at, *separator, (size_t)(end - at));
        stop = stop ? stop : end;
        count_value(column, cell_trim((Cell){.at = at, .length = (size_t)(stop - at)}));
    }
    return true;
}

static void count_cell(ColumnStats *column, Cell cell, const ImportSpec *spec) {
    if (cell_is_missing(cell, &spec->missing) || cell_equals(cell, "?")) {
        column->missing++;
        return;
    }
    column->present++;
    column->items++;
    uint64_t key;
    double value;
    bool whole = cell_whole(cell, &key);
    if (!cell_number(cell, spec->decimal ? spec->decimal : DECIMAL_POINT, &value) &&
        (whole || !memchr(cell.at, 'e', cell.length) || memchr(cell.at, '.', cell.length))) {
        stats_count_number(column, value); // but 12e34 is more likely hex
        column->fractions += value != floor(value);
    } else {
        column->times += is_time(cell);
        if (count_list(column, cell)) {
            return;
        }
    }
    count_value(column, cell);
    if (column->values.count <= 2) { // enough to find a label's rarer value
        stats_count_text(column, cell, 1);
    }
}

// Returns whether the record was malformed.
static bool count_record(DataStats *stats, const TextTable *table, const Record *record,
                         const ImportSpec *spec) {
    if (record_is_blank(record) || table_is_header(table, record)) {
        return false;
    }
    if (record->fault || record->count != table->dialect.heading.names.count) {
        return true;
    }
    for (int c = 0; c < stats->column_count; c++) {
        ColumnStats *column = &stats->columns[c];
        count_cell(column, cell_trim(record->cells[c]), spec);
        if (table->kinds && kind_is_list(table->kinds[c])) {
            column->lists = column->present;
            column->list_separator = 0;
        }
    }
    stats->rows++;
    return false;
}

void stats_unknown_table(DataStats *stats, TextTable *table, const ImportSpec *spec) {
    Names names = table->dialect.heading.names;
    names.count -= table->kinds != NULL; // the last column is not the file's own
    take_columns(stats, &names, table->dialect.has_header || spec->columns.count, table->name);
    TablePiece piece = {0};
    Record record = {0};
    ImportReport report = {.notes = stats->notes};
    int64_t line = table->first_line, first_bad = 0;
    while (table_next(table, &piece)) {
        if (piece.endless) {
            table_refuse_endless(table, line);
        }
        const char *end = piece.text.chars + piece.text.length;
        for (const char *at = piece.text.chars; at < end; line += record.lines) {
            at = record_split(&record, at, end, table->dialect.separator);
            if (count_record(stats, table, &record, spec) && report.bad_rows++ == 0) {
                first_bad = line;
            }
        }
        if (log_progress_due()) {
            log_progress("%s: %s rows", table->name, text_count((double)stats->rows).chars);
        }
    }
    if (report.bad_rows > 0) {
        import_note(&report,
                    "%s:%lld: this row and %lld more have stray quotes or not %d columns, and are "
                    "not counted; data.max_bad_rows allows skipping them",
                    table->name, (long long)first_bad, (long long)report.bad_rows - 1, names.count);
    }
    if (names.count == 1 && !table->kinds) {
        import_note(&report,
                    "%s: only one column was found; if this is a table, name what stands between "
                    "its cells, as in data.separator=space",
                    table->name);
    }
    stats->notes = report.notes;
    text_free(&piece.text);
}
