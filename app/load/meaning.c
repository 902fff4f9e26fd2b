#include "app/load/meaning.h"

#include "app/inputs/import_spec.h"

typedef struct MeaningParts {
    Json *parts;  // by name
    bool roughly; // only what an export of release 0.1.0 tells, and as closely as it does
} MeaningParts;

static void add_columns(const MeaningParts *meaning, const Manifest *manifest) {
    const Schema *schema = &manifest->schema;
    Json *formats = json_list();
    for (int i = 0; i < schema_id_count(schema); i++) {
        json_push(formats, json_integer(schema->id_formats[i]));
    }
    JSON_SET(meaning->parts, {"the dense columns", json_names(&schema->dense)},
             {"the sparse columns", json_names(&schema->sparse)},
             {"the bags", json_names(&schema->bags)}, {"data.id_format", formats},
             {"data.id_rules", json_integer(schema->id_rules)},
             {"data.dense_transformed", json_flag(schema->dense_transformed)});
    if (meaning->roughly) {
        return;
    }
    ImportSpec spec = import_spec_of(manifest->config, schema, LABEL_IGNORED);
    Json *separators = json_list();
    for (int b = 0; b < schema->bags.count; b++) {
        json_push(separators, json_text(import_bag_separator(&spec, schema->bags.items[b])));
    }
    JSON_SET(meaning->parts, {"data.missing", json_names(&spec.missing)},
             {"data.not_missing", json_names(&spec.not_missing)},
             {"data.bag_separator", separators});
}

// Infinite boundaries only fill a column's list up.
static Json *list_finite(const MeaningParts *meaning, const float *values, int first, int count) {
    Json *list = json_list();
    for (int i = first; values && i < first + count && values[i] < INFINITY; i++) {
        json_push(list, json_printed("%.*g", meaning->roughly ? 5 : 9, values[i]));
    }
    return list;
}

static void add_transform(const MeaningParts *meaning, const Transform *transform) {
    int columns = transform->columns, each = transform->buckets - 1;
    Json *boundaries = json_list();
    for (int c = 0; transform->buckets && c < columns; c++) {
        json_push(boundaries, list_finite(meaning, transform->boundaries, c * each, each));
    }
    JSON_SET(
        meaning->parts, {"data.dense_transform", json_integer(columns ? transform->rule : 0)},
        {"the dense columns' means", list_finite(meaning, transform->mean, 0, columns)},
        {"the dense columns' deviations", list_finite(meaning, transform->deviation, 0, columns)},
        {"the buckets' boundaries", boundaries});
}

static void add_tasks(const MeaningParts *meaning, const Manifest *manifest) {
    const Config *config = manifest->config;
    Json *tasks = json_list(), *classes = json_list();
    for (int t = 0; t < config->task_count; t++) {
        const Task *task = &config->tasks[t];
        json_push(tasks, json_text(text_format("%d %d %s", task->loss, task->classes,
                                               task->name ? task->name : "")));
        json_push(classes, json_names(&manifest->schema.labels[t].classes));
    }
    JSON_SET(meaning->parts, {"what is predicted", tasks}, {"the classes' labels", classes},
             {"data.keep_negatives",
              json_printed("%.*g", meaning->roughly ? 5 : 17, config->data.keep_negatives)});
}

static void add_tables(const MeaningParts *meaning, const Layout *layout) {
    for (int c = 0; c < layout->columns.count; c++) {
        const TableSpec *table = spec_column_table(&layout->embedding, c);
        const char *column = layout->columns.items[c];
        bool pooled = c >= layout->embedding.singles && !layout->net.columns[c].is_history;
        const JsonMember own[] = {
            {"table", json_text(table->name)},
            {"embedding's width", json_integer(table->dim)},
            {"rows' width", json_integer(table->row.width)},
            {"modulus", json_hash(table->modulus)},
            {"padding_id", table->has_padding ? json_hash(table->padding_id) : NULL},
            {"pooling", json_integer(pooled ? table->pooling : 0)},
            {"row of rare ids", json_flag(table->min_count > 1)},
            {"query", json_integer(layout->queries[c])}};
        for (int i = 0; i < COUNT_OF(own); i++) {
            json_set(meaning->parts, text_format("the %s of the column '%s'", own[i].key, column),
                     own[i].value);
        }
    }
}

// Keys of `model` that only training reads, or that have been compared by their effect.
static bool is_passed_over(const Manifest *manifest, const char *key) {
    const ModelSpec *model = &manifest->config->model;
    bool dots = model->interaction == INTERACTION_DOT;
    return text_ends_with(key, "dropout") ||
           TEXT_ANY(text_equals, key, "model.initializer", "model.sampling", "model.negatives",
                    "model.candidates", "model.split", "model.top_k", "model.loss", "model.classes",
                    "model.attention") ||
           (!dots && text_equals(key, "model.dot_diagonal")) ||
           (!config_has_cross_layers(manifest->config) && text_starts_with(key, "model.cross_")) ||
           (!manifest->schema.dense.count && text_equals(key, "model.bottom_mlp"));
}

static void add_network(const MeaningParts *meaning, const Manifest *manifest) {
    Names keys = {0}, values = {0};
    config_flatten(manifest->config, 0, &keys, &values);
    for (int i = 0; i < keys.count; i++) {
        if (text_starts_with(keys.items[i], "model.") && !is_passed_over(manifest, keys.items[i])) {
            json_set(meaning->parts, keys.items[i], json_text(values.items[i]));
        }
    }
}

static Json *meaning_of(const Manifest *manifest, bool roughly) {
    MeaningParts meaning = {.parts = json_map(), .roughly = roughly};
    Layout layout = manifest_layout(manifest);
    add_columns(&meaning, manifest);
    add_transform(&meaning, &manifest->transform);
    add_tasks(&meaning, manifest);
    add_network(&meaning, manifest);
    add_tables(&meaning, &layout);
    json_set(meaning.parts, "embedding.row_type", json_integer(layout.embedding.row_type));
    return meaning.parts;
}

const char *meaning_difference(const Manifest *base, const Manifest *later) {
    bool roughly = !base->files || !later->files;
    Json *both[] = {meaning_of(base, roughly), meaning_of(later, roughly)};
    for (int side = 0; side < 2; side++) {
        Names names = json_keys(both[side]);
        for (int i = 0; i < names.count; i++) {
            if (!text_equals(json_compact(json_get(both[0], names.items[i])),
                             json_compact(json_get(both[1], names.items[i])))) {
                return names.items[i];
            }
        }
    }
    return NULL;
}
