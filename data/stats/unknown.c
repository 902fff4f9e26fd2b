// Tables whose columns have no roles yet: every cell is looked at as text.
#include "data/stats/column_stats.h"

#include "data/rows/lists.h"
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
    if (list_is_printed(cell)) {
        AUTO(text_free) Text scratch = {0};
        ListItems list = list_open(cell, "|", &scratch);
        column->lists++;
        while (list_next(&list, &cell)) {
            count_value(column, cell);
        }
        return true;
    }
    const char *separator = "|^", *end = cell.at + cell.length;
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
    if (import_is_missing(spec, cell) || cell_equals(cell, "?")) {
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

typedef struct CellCount {
    DataStats *stats;
    const Table *table;
    const ImportSpec *spec;
    int64_t bad_rows, first_bad;
} CellCount;

static void count_row(void *context, const Cell *cells, int64_t line) {
    CellCount *count = context;
    DataStats *stats = count->stats;
    if (!cells) {
        count->first_bad = count->bad_rows++ ? count->first_bad : line;
        return;
    }
    for (int c = 0; c < stats->column_count; c++) {
        count_cell(&stats->columns[c], cells[c], count->spec);
    }
    if (++stats->rows % 4096 == 0 && log_progress_due()) {
        log_progress("%s: %s rows", count->table->name, text_count((double)stats->rows).chars);
    }
}

void stats_unknown_table(DataStats *stats, Table *table, const ImportSpec *spec) {
    Names names = table->heading.names;
    take_columns(stats, &names, table->has_header || spec->columns.count, table->name);
    CellCount count = {.stats = stats, .table = table, .spec = spec};
    table->kind->visit(table, count_row, &count);
    ImportReport report = {.notes = stats->notes};
    if (count.bad_rows > 0) {
        import_note(&report,
                    "%s:%lld: this row and %lld more have stray quotes or not %d columns, and are "
                    "not counted; data.max_bad_rows allows skipping them",
                    table->name, (long long)count.first_bad, (long long)count.bad_rows - 1,
                    names.count);
    }
    if (names.count == 1 && table->separator) {
        import_note(&report,
                    "%s: only one column was found; if this is a table, name what stands between "
                    "its cells, as in data.separator=space",
                    table->name);
    }
    stats->notes = report.notes;
}
