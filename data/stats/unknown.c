// Tables whose columns have no roles yet: every cell is looked at as text.
#include "data/stats/column_stats.h"

#include "runtime/base/log.h"
#include "runtime/base/units.h"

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
        stats_count_cell(&stats->columns[c], cells[c], count->spec);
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
    stats->separator = text_copy(table->separator);
    stats->bad_rows += count.bad_rows;
    for (int c = 0; table->types && c < table_own_columns(table); c++) {
        stats->columns[c].text.is_typed_list |= table->types[c].is_list;
        stats->columns[c].text.float_bits = table->types[c].float_bits;
    }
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
