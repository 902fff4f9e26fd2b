#include "data/table/criteo_layout.h"

#include "data/rows/criteo.h"
#include "data/rows/ids.h"

static bool is_filled(Cell cell) {
    return cell.length > 0;
}

static bool is_binary(Cell cell) {
    uint64_t value;
    return cell_boolean(cell) >= 0 || (cell_whole(cell, &value) && value + 1 <= 2);
}

static bool is_hash(Cell cell) {
    uint64_t id;
    return cell.length == 8 && !id_of_text(&(IdRule){.format = ID_HEX}, cell, &id);
}

static bool is_long(Cell cell) {
    return cell.length > 2;
}

static int count_cells(const Table *table, int first, int columns, bool (*test)(Cell)) {
    int count = 0;
    for (int row = 0; row < table->sample_rows; row++) {
        for (int c = first; c < first + columns; c++) {
            count += test(table_sample_cell(table, row, c));
        }
    }
    return count;
}

static bool mostly(const Table *table, int first, int columns, bool (*test)(Cell)) {
    return 2 * count_cells(table, first, columns, test) >
           count_cells(table, first, columns, is_filled);
}

// A header with only some of Criteo's names lacks a column, so its columns cannot go by position.
static bool has_criteo_names(const Names *names) {
    return schema_find(names, "I1") >= 0 || schema_find(names, "C1") >= 0 ||
           (names->count == CRITEO_FEATURES && schema_find(names, "label") >= 0);
}

// Before the 39 features there may be a label, a row id, or both.
void criteo_layout_by_content(Table *table) {
    if (table->heading.criteo.count || has_criteo_names(&table->heading.names)) {
        return;
    }
    int width = table_own_columns(table);
    if (width > CRITEO_FEATURES && count_cells(table, width - 1, 1, is_filled) == 0 &&
        mostly(table, width - 1 - CRITEO_IDS, 1, is_hash)) {
        width--; // every line ends in a separator
    }
    int first = width - CRITEO_FEATURES;
    if (first < 0 || first > 2 ||
        ((table->has_header || first == 2) &&
         !mostly(table, first + CRITEO_DENSE, CRITEO_IDS, is_hash))) {
        return;
    }
    int id = -1, label = first - 1;
    if (first == 2) {
        label = mostly(table, 0, 1, is_binary) && !mostly(table, 1, 1, is_binary) ? 0 : 1;
        id = 1 - label;
    } else if (first == 1 && !mostly(table, 0, 1, is_binary)) {
        bool distinct = true;
        for (int row = 1; row < table->sample_rows; row++) {
            for (int other = MAX(row - 32, 0); other < row; other++) {
                distinct &= !cell_equals(table_sample_cell(table, row, 0),
                                         table_sample_cell(table, other, 0).at);
            }
        }
        if (distinct && (table->sample_rows > 4 || mostly(table, 0, 1, is_long))) {
            id = 0;
            label = -1;
        }
    }
    heading_set_criteo(&table->heading, id, label, first);
}

// As pandas, Spark and Polars number the columns of a file without a header: 0, _c0, column_1.
static bool has_numbered_columns(const Names *names) {
    bool numbered[2] = {true, true};
    for (int c = 0; c < names->count; c++) {
        for (int base = 0; base < 2; base++) {
            AUTO_FREE char *number = text_format("%d", c + base);
            numbered[base] &= text_ends_with(names->items[c], number);
        }
    }
    return numbered[0] || numbered[1];
}

void criteo_layout_by_model(Heading *heading, const Schema *model) {
    int first = heading->names.count - CRITEO_FEATURES;
    if ((first == 0 || first == 1) && !heading->criteo.count && has_criteo_names(&model->sparse) &&
        !has_criteo_names(&heading->names) && has_numbered_columns(&heading->names)) {
        heading_set_criteo(heading, -1, first - 1, first);
    }
}

static bool is_hex(const ColumnUse *use) {
    return use->format == ID_HEX && use->role == ROLE_SPARSE;
}

// So many hex digits would have a letter among them, unless zeros pad small numbers.
static bool holds_decimal_text(const Table *table, const Roles *roles) {
    enum { LEAST_DIGITS = CRITEO_IDS };
    size_t digits = 0;
    bool padded = true;
    for (const ColumnUse *use = roles->uses; use < roles->uses + roles->use_count; use++) {
        bool text = is_hex(use) && !table_holds_numbers(table, use->column);
        for (int row = 0; text && row < table->sample_rows; row++) {
            Cell cell = cell_without_zero_fraction(table_sample_cell(table, row, use->column));
            uint64_t value;
            if (cell_is_missing(cell, NULL)) {
                continue;
            }
            if (!cell_whole(cell, &value)) {
                return false;
            }
            digits += cell.length;
            padded &= cell.length == 8;
        }
    }
    return digits >= LEAST_DIGITS && !padded;
}

CriteoIds criteo_ids_of(const Table *table, const Roles *roles, const ImportSpec *spec) {
    if (!table->heading.criteo.count || spec->has_id_format || spec->hex_columns.count ||
        import_id_rules(spec) == 1) {
        return CRITEO_IDS_USUAL;
    }
    int columns = 0, numbers = 0;
    for (const ColumnUse *use = roles->uses; use < roles->uses + roles->use_count; use++) {
        columns += is_hex(use);
        numbers += is_hex(use) && table_holds_numbers(table, use->column);
    }
    return 2 * numbers >= columns             ? CRITEO_IDS_USUAL
           : holds_decimal_text(table, roles) ? CRITEO_IDS_DECIMAL
           : numbers > 0                      ? CRITEO_IDS_MISTYPED
                                              : CRITEO_IDS_USUAL;
}
