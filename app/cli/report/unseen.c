#include "app/cli/report/report.h"

#include "runtime/base/name_map.h"

static bool has_validation(const Report *report) {
    return report_has(report, NULL, "valid");
}

static void add_share(ReportTable *table, double share) {
    if (isnan(share) || (share > 0 && share < 0.0005)) {
        table_add_cell(table, "%s", isnan(share) ? "" : "<0.1%");
    } else {
        table_add_cell(table, "%.1f%%", 100 * share);
    }
}

// Runs of a sweep mostly have the same shares, and then one row.
static void merge_equal_rows(ReportTable *table) {
    for (int row = 2; row < table->count; row++) {
        const Names *first = &table->rows[1].cells, *cells = &table->rows[row].cells;
        for (int c = 1; c < cells->count; c++) {
            if (!text_equals(first->items[c], cells->items[c])) {
                return;
            }
        }
    }
    if (table->count > 2) {
        table->count = 2;
        table->rows[1].group = -1;
        table->rows[1].cells.items[0] = text_copy("all runs");
    }
}

// The final model has met all of the training data, and the best may not have.
ReportTable report_unseen(const Report *report) {
    const char *section = has_validation(report) ? "valid.unseen" : "test.unseen";
    Names columns = {0};
    NameMap seen = {0};
    for (int g = 0; g < report->group_count; g++) {
        AUTO(names_free) Names own = json_keys(run_record_map(report->groups[g].runs, section));
        for (int c = 0; c < own.count; c++) {
            if (name_map_enter(&seen, own.items[c], columns.count) == columns.count) {
                names_add(&columns, own.items[c]);
            }
        }
    }
    ReportTable table = {.numbers = true};
    for (int g = -1; columns.count && g < report->group_count; g++) {
        table_add_row(&table, g, false);
        table_add_cell(&table, "%s", g < 0 ? "unseen" : report->groups[g].name);
        for (int c = 0; c < columns.count; c++) {
            if (g < 0) {
                table_add_cell(&table, "%s", columns.items[c]);
            } else {
                add_share(&table,
                          report_spread(&report->groups[g], section, columns.items[c]).mean);
            }
        }
    }
    merge_equal_rows(&table);
    return table;
}

char *report_unseen_legend(const Report *report) {
    return text_format(
        "The share of each column's %s ids that training never saw, or kept no row for.",
        has_validation(report) ? "validation" : "test");
}
