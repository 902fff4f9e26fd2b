#include "data/table/sniff.h"

// A cell such as 1,234 of a column whose every number could have its thousands grouped by `mark`.
// With `mixed`, some must be bare digits and several not, which fixed decimals would not give.
static const char *grouped_example(const Table *table, int column, char mark, bool mixed) {
    const char *example = NULL;
    int bare = 0, grouped = 0;
    for (int row = 0; row < table->sample_rows; row++) {
        Cell cell = table_sample_cell(table, row, column);
        uint64_t value;
        if (cell_grouped(cell, mark, &value)) {
            example = example ? example : cell.at;
            grouped++;
        } else if (cell_whole(cell, &value) && (mixed || value + 999 < 1999)) {
            bare++;
        } else if (!cell_is_missing(cell, NULL)) {
            return NULL;
        }
    }
    return !mixed || (bare > 0 && grouped > 2) ? example : NULL;
}

static bool holds_numbers(const ColumnUse *use) {
    return use->role == ROLE_DENSE || use->role == ROLE_WEIGHT || use->role == ROLE_LABEL;
}

static bool holds_ids(const ColumnUse *use) {
    return (use->role == ROLE_SPARSE || use->role == ROLE_GROUP) && use->format == ID_AUTO;
}

// The mark of the numbers that can be read in only one way, if they agree.
static Decimal proven_decimal(const Table *table, const Roles *roles) {
    int proofs[3] = {0};
    for (const ColumnUse *use = roles->uses; use < roles->uses + roles->use_count; use++) {
        bool numeric = holds_numbers(use) ||
                       (holds_ids(use) && (grouped_example(table, use->column, ',', false) ||
                                           grouped_example(table, use->column, '.', false)));
        for (int row = 0; numeric && row < table->sample_rows; row++) {
            proofs[cell_decimal(table_sample_cell(table, row, use->column))]++;
        }
    }
    bool point = proofs[DECIMAL_POINT] > 0, comma = proofs[DECIMAL_COMMA] > 0;
    return point == comma ? DECIMAL_DETECT : point ? DECIMAL_POINT : DECIMAL_COMMA;
}

// Refuses a column whose numbers could be read in two ways. In a file that commas separate, and
// among typed columns, a point is always a decimal mark.
static void refuse_doubt(const Table *table, const ColumnUse *use) {
    const char *doubtful = NULL, *separator = table->separator ? table->separator : ",";
    if (*separator != ',' && (holds_numbers(use) || holds_ids(use))) {
        doubtful = grouped_example(table, use->column, '.', true);
    }
    if (!doubtful && *separator == ';' && (holds_numbers(use) || holds_ids(use))) {
        doubtful = grouped_example(table, use->column, '.', false);
    }
    if (!doubtful && holds_ids(use)) {
        doubtful = grouped_example(table, use->column, ',', false);
    }
    if (doubtful) {
        fail(EXIT_INPUT,
             "%s: column %d: '%s' may have a decimal mark or a mark between thousands; set "
             "data.decimal to point or comma",
             table->name, use->column + 1, doubtful);
    }
}

Decimal sniff_decimal(const Table *table, Roles *roles, const ImportSpec *spec) {
    Decimal decimal = spec->decimal ? spec->decimal : proven_decimal(table, roles);
    char mark = decimal == DECIMAL_COMMA ? '.' : ',';
    for (ColumnUse *use = roles->uses; use < roles->uses + roles->use_count; use++) {
        if (decimal == DECIMAL_DETECT) {
            refuse_doubt(table, use);
        } else if (holds_ids(use) && grouped_example(table, use->column, mark, false)) {
            use->thousands = mark;
        }
    }
    return decimal;
}

bool sniff_log_transformed(const Table *table, const Roles *roles, Decimal decimal) {
    int rows = table->sample_rows, count = 0;
    float *values = NEW(float, (size_t)rows * roles->schema.dense.count);
    for (const ColumnUse *use = roles->uses; use < roles->uses + roles->use_count; use++) {
        for (int row = 0; use->role == ROLE_DENSE && row < rows; row++) {
            double value;
            if (!cell_number(table_sample_cell(table, row, use->column), decimal, &value)) {
                values[count++] = (float)value;
            }
        }
    }
    return roles_looks_log_transformed(values, count);
}

LabelFormat sniff_labels(const Table *table, const ColumnUse *use, const ImportSpec *spec) {
    const LabelSpec *label = &spec->labels[use->label];
    if (label->positive.count > 0 || label->rule.range == LABELS_FINITE) {
        return label->positive.count > 0 ? LABELS_BY_POSITIVE : LABELS_AS_NUMBERS;
    }
    int numbers = 0, words = 0, nones = 0;
    for (int row = 0; row < table->sample_rows; row++) {
        Cell cell = table_sample_cell(table, row, use->column);
        nones += cell_equals(cell, "none");
        if (!cell_is_missing(cell, label->name ? &spec->missing : NULL)) {
            *(labels_cell_is_number(cell, DECIMAL_POINT) ? &numbers : &words) += 1;
        }
    }
    bool criteos = table->heading.criteo.count && !label->name;
    bool named = spec->model ? import_model_classes(spec, use->label)->count > 0
                             : label->named || (words > numbers && !criteos);
    bool unknown = label->name && !spec->model && numbers + words + nones == 0;
    return named ? LABELS_AS_NAMES : unknown ? LABELS_AS_EITHER : LABELS_AS_NUMBERS;
}

void sniff_label_values(const Table *table, const ColumnUse *use, LabelParser *labels) {
    const char *first = NULL;
    for (int row = 0; row < table->sample_rows; row++) {
        Cell cell = table_sample_cell(table, row, use->column);
        double value;
        if (cell_is_missing(cell, NULL)) {
            continue;
        }
        first = first ? first : cell.at;
        labels->has_two_values |= !cell_equals(cell, first);
        if (!cell_number(cell, labels->decimal, &value)) {
            labels->largest = fmax(labels->largest, value);
            labels->has_fractions |= value != floor(value);
        }
    }
}
