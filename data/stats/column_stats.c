#include "data/stats/column_stats.h"

#include "data/dataset/mapping.h"

enum { ALL_SLOTS = 1 << 25, MOST_SLOTS = 1 << 20, LEAST_UNIQUE_ROWS = 20 };

ColumnStats *stats_add_column(DataStats *stats, const char *name, Role role, int of_columns) {
    int64_t slots = MOST_SLOTS;
    while (slots * of_columns > ALL_SLOTS) {
        slots /= 2;
    }
    ColumnStats *column = APPEND(stats->columns, stats->column_count);
    *column = (ColumnStats){.name = text_copy(name),
                            .role = role,
                            .distinct = {.most_slots = slots},
                            .least = INFINITY,
                            .most = -INFINITY,
                            .least_id = UINT64_MAX};
    return column;
}

void stats_count_number(ColumnStats *column, double value) {
    column->numbers++;
    column->fractions += value != floor(value);
    column->negatives += value < 0;
    column->least = MIN(column->least, value);
    column->most = MAX(column->most, value);
    column->sum += value;
}

static void count_class(ColumnStats *column, Cell text, int64_t count) {
    Names *values = &column->values;
    int found = 0;
    while (found < values->count && !cell_equals(text, values->items[found])) {
        found++;
    }
    if (found == values->count && found < STATS_VALUES) {
        *APPEND(values->items, values->count) =
            cell_copy((Cell){.at = text.at, .length = MIN(text.length, STATS_VALUE_BYTES)});
    }
    if (found < STATS_VALUES) {
        column->value_counts[found] += count;
    }
}

static void add_columns(DataStats *stats, const Schema *schema) {
    const Names *lists[] = {&schema->dense, &schema->sparse, &schema->bags};
    int count = 2 + schema->label_count + schema->dense.count + schema_id_count(schema);
    stats->schema = schema_copy(schema);
    for (int l = 0; l < schema->label_count; l++) {
        const char *name = schema->labels[l].name;
        stats_add_column(stats, name ? name : "label", ROLE_LABEL, count);
    }
    if (schema->has_weight) {
        stats_add_column(stats, "weight", ROLE_WEIGHT, count);
    }
    if (schema->has_group) {
        stats_add_column(stats, "group", ROLE_GROUP, count);
    }
    for (int l = 0; l < COUNT_OF(lists); l++) {
        for (int i = 0; i < lists[l]->count; i++) {
            stats_add_column(stats, lists[l]->items[i], (Role)(ROLE_DENSE + l), count);
        }
    }
}

static void count_floats(ColumnStats *column, const float *values, int64_t rows, int stride) {
    for (int64_t row = 0; row < rows; row++) {
        float value = values[row * stride];
        *(isnan(value) ? &column->missing : &column->present) += 1;
        if (!isnan(value)) {
            column->items++;
            stats_count_number(column, value);
            distinct_add(&column->distinct, float_bits(value));
        }
    }
}

static void count_ids(ColumnStats *column, const uint64_t *ids, int64_t count) {
    *(count == 0 ? &column->missing : &column->present) += 1;
    column->items += count;
    for (int64_t i = 0; i < count; i++) {
        column->least_id = MIN(column->least_id, ids[i]);
        column->most_id = MAX(column->most_id, ids[i]);
        distinct_add(&column->distinct, ids[i]);
    }
}

// `index` counts through the dense, sparse and bag columns.
static void count_column(ColumnStats *column, const Schema *schema, const Rows *rows, int index,
                         const uint64_t *missing_ids) {
    int sparse = index - schema->dense.count, bag = sparse - schema->sparse.count;
    if (column->role == ROLE_WEIGHT) {
        count_floats(column, rows->weight, rows->count, 1);
        return;
    }
    if (column->role == ROLE_DENSE) {
        count_floats(column, rows->dense + index, rows->count, schema->dense.count);
        return;
    }
    for (int64_t row = 0; row < rows->count; row++) {
        if (column->role == ROLE_GROUP) {
            count_ids(column, rows->group + row, 1);
        } else if (column->role == ROLE_SPARSE) {
            const uint64_t *id = rows->sparse + row * schema->sparse.count + sparse;
            count_ids(column, id, *id != missing_ids[schema->id_formats[sparse]]);
        } else {
            const int32_t *offsets = rows->bag_offsets + row * schema->bags.count + bag;
            count_ids(column, rows->bag_ids + offsets[0], offsets[1] - offsets[0]);
        }
    }
}

typedef struct StatsPass {
    DataStats *stats;
    const Schema *file;
    Mapping mapping;
    Rows mapped;
    uint64_t missing_ids[ID_HEX + 1]; // by format
    int64_t class_counts[MOST_LABELS]
                        [STATS_VALUES]; // by the numbers that the file's labels come with
} StatsPass;

static void count_label(StatsPass *pass, int index) {
    const Rows *rows = &pass->mapped;
    int stride = pass->stats->schema.label_count;
    count_floats(&pass->stats->columns[index], rows->labels + index, rows->count, stride);
    for (int64_t row = 0; row < rows->count; row++) {
        float label = rows->labels[row * stride + index];
        if (label >= 0 && label < STATS_VALUES) {
            pass->class_counts[index][(int)label]++;
        }
    }
}

static void take(void *context, const Rows *rows, UNUSED const PackedRows *packed) {
    StatsPass *pass = context;
    DataStats *stats = pass->stats;
    const Schema *schema = &stats->schema;
    if (rows->count == 0) {
        return;
    }
    rows_restart(&pass->mapped, schema, rows->count);
    mapping_append(&pass->mapping, &pass->mapped, schema, rows, pass->file);
    int singles = schema->label_count + schema->has_weight + schema->has_group;
    for (int l = 0; l < schema->label_count; l++) {
        count_label(pass, l);
    }
    for (int c = schema->label_count; c < stats->column_count; c++) {
        count_column(&stats->columns[c], schema, &pass->mapped, c - singles, pass->missing_ids);
    }
}

static bool lacks_label(const Schema *first, const Schema *file) {
    bool lacks = first->label_count > file->label_count;
    for (int l = 0; !lacks && first->label_count > 1 && l < first->label_count; l++) {
        lacks = strcmp(first->labels[l].name, file->labels[l].name) != 0;
    }
    return lacks;
}

static void add_known(DataStats *stats, Input *input, const char *path, const ImportSpec *spec,
                      int threads) {
    const Schema *file = input_schema(input);
    Schema *schema = &stats->schema;
    if (stats->column_count == 0) {
        add_columns(stats, file);
        schema->has_row_id = false;
    }
    if (lacks_label(schema, file) || schema->has_weight > file->has_weight ||
        schema->has_group > file->has_group) {
        fail(EXIT_INPUT, "%s: it lacks the first file's label, weight or group", path);
    }
    // Labels are not mapped: they are counted by name.
    StatsPass pass = {
        .stats = stats,
        .file = file,
        .mapping = mapping_make(schema, file, path, false),
        .missing_ids = {import_missing_id(spec, ID_AUTO), import_missing_id(spec, ID_HEX)}};
    RowSink sink = sink_of(take, &pass);
    ImportReport report = input_load(input, &sink, threads);
    for (int l = 0; l < schema->label_count; l++) {
        const Names *classes = &report.labels[l].classes;
        for (int i = 0; i < MIN(classes->count, STATS_VALUES); i++) {
            const char *name = classes->items[report.renumber[l] ? (int)report.renumber[l][i] : i];
            count_class(&stats->columns[l], cell_of(name), pass.class_counts[l][i]);
        }
        classes_merge(&stats->class_merges[l], &schema->labels[l].classes, &report.labels[l]);
    }
    stats->rows += report.rows;
    names_add_all(&stats->notes, &report.notes);
    rows_free(&pass.mapped);
}

DataStats stats_take(const Names *paths, const ImportSpec *spec, int threads) {
    DataStats stats = {0};
    for (int i = 0; i < paths->count; i++) {
        Input *input = input_open(paths->items[i], spec, true);
        if (input->unknown) {
            stats_unknown_table(&stats, input->table, spec);
        } else if (stats.unknown) {
            fail(EXIT_INPUT, "%s: its columns are not those of the first file", paths->items[i]);
        } else {
            add_known(&stats, input, paths->items[i], spec, threads);
        }
        input_close(input);
    }
    for (int l = 0; l < stats.schema.label_count; l++) {
        classes_finish_merge(&stats.class_merges[l], &stats.schema.labels[l].classes);
    }
    return stats;
}

bool stats_is_unique(const ColumnStats *column) {
    double least = distinct_is_exact(&column->distinct) ? 0.999 : 0.98;
    bool ids = column->role == ROLE_SPARSE ||
               (column->role == ROLE_NONE && !column->fractions && !column->text.printed_lists);
    return ids && column->present >= LEAST_UNIQUE_ROWS &&
           (double)distinct_count(&column->distinct) >= least * (double)column->present;
}

double stats_click_rate(const DataStats *stats) {
    const Names *classes = &stats->schema.labels[0].classes;
    if (stats->schema.label_count != 1 || stats->rows == 0) {
        return NAN;
    }
    const ColumnStats *label = &stats->columns[0];
    if (classes->count == 0) {
        return label->least >= 0 && label->most <= 1 ? label->sum / (double)label->numbers : NAN;
    }
    int one = classes->count == 2 ? schema_find(&label->values, classes->items[1]) : -1;
    return one < 0 ? NAN : (double)label->value_counts[one] / (double)label->present;
}
