// Shapes are checked as the weights load. This refuses what fits and would still mean something
// else.
#include "app/inputs/settings.h"
#include "app/run/run.h"
#include "data/rows/classes.h"
#include "runtime/base/log.h"

#include <strings.h>

typedef struct InitCheck {
    const Config *config, *old;
    const Schema *schema; // the old model's, which the new one takes over
    const char *path;
} InitCheck;

static void require(const InitCheck *check, bool same, const char *key) {
    if (!same) {
        config_fail(check->config, key, "it must be as in %s/manifest.yaml, which train.init names",
                    check->path);
    }
}

// A model without names for its columns takes any, by position.
static void check_list(const InitCheck *check, const char *key, const Names *given,
                       const Names *old, bool named) {
    bool same = given->count == old->count;
    for (int i = 0; same && named && i < old->count; i++) {
        same = strcasecmp(given->items[i], old->items[i]) == 0;
    }
    require(check, same || !config_given(check->config, key), key);
}

static void check_columns(const InitCheck *check) {
    const DataConfig *data = &check->config->data, *old = &check->old->data;
    const Schema *schema = check->schema;
    check_list(check, "data.dense", &data->dense, &schema->dense, schema->named);
    check_list(check, "data.sparse", &data->sparse, &schema->sparse, schema->named);
    check_list(check, "data.bags", &data->bags, &schema->bags, true);
    ImportSpec spec = settings_import_spec(check->config, NULL, LABEL_REQUIRED);
    ImportSpec old_spec = settings_import_spec(check->old, NULL, LABEL_REQUIRED);
    for (int i = 0; i < schema->sparse.count + schema->bags.count; i++) {
        const char *column = schema_id_column(schema, i);
        IdFormat own = schema->id_formats[i], asked = import_id_format(&spec, column, own);
        require(check, asked == own || asked == import_id_format(&old_spec, column, own),
                "data.id_format");
    }
    bool other_separator = schema->bags.count > 0 &&
                           strcmp(data->import.bag_separator, old->import.bag_separator) != 0;
    if (other_separator ||
        !names_equal(&data->import.missing, &old->import.missing)) { // new logs may differ so
        log_warning(
            "data.%s is not as in %s, so the same text may give other ids than it did there",
            other_separator ? "bag_separator" : "missing", check->path);
    }
    require(check, data->dense_transform == old->dense_transform, "data.dense_transform");
    require(check, data->standardize == old->standardize, "data.standardize");
    require(check, data->buckets == old->buckets, "data.buckets");
}

static void check_labels(const InitCheck *check, const Manifest *manifest) {
    const DataConfig *data = &check->config->data, *old = &check->old->data;
    const Names *classes = &check->schema->classes;
    const char *one = manifest_class_one(manifest);
    if (data->import.positive &&
        (classes->count == 2 ? !class_names_match(one, data->import.positive)
                             : manifest_contradicts(manifest, data->import.positive))) {
        config_fail(check->config, "data.positive", "class 1 is '%s' in %s, which train.init names",
                    one, check->path);
    }
    require(check, data->keep_negatives == old->keep_negatives, "data.keep_negatives");
    if (data->import.label && old->import.label &&
        strcasecmp(data->import.label, old->import.label) != 0) {
        log_warning("data.label is '%s', but %s was trained on '%s'", data->import.label,
                    check->path, old->import.label);
    }
}

static void check_network(const InitCheck *check) {
    const ModelSpec *model = &check->config->model, *old = &check->old->model;
    require(check, model->name == old->name, "model.name");
    require(check, model->interaction == old->interaction, "model.interaction");
    require(check,
            model->interaction != INTERACTION_DOT || model->dot_diagonal == old->dot_diagonal,
            "model.dot_diagonal");
    require(check, model->batch_norm == old->batch_norm, "model.batch_norm");
    require(check, check->config->task.loss == check->old->task.loss, "model.loss");
    require(check, check->config->task.classes == check->old->task.classes, "model.classes");
}

// Names the table's own key where either config has it.
static void require_of_table(const InitCheck *check, bool same, const char *table,
                             const char *leaf) {
    char *own = text_format("embedding.tables.%s.%s", table, leaf),
         *shared = text_format("embedding.%s", leaf);
    require(check, same,
            config_given(check->config, own) || config_given(check->old, own) ? own : shared);
}

// The tables are compared as they come out, whichever keys say so.
static void check_tables(const InitCheck *check) {
    Layout now = layout_make(check->config, check->schema, PRECISION_FP32, INT32_MAX, MODEL_SCORE);
    Layout old = layout_make(check->old, check->schema, PRECISION_FP32, INT32_MAX, MODEL_SCORE);
    for (int column = 0; column < now.columns.count; column++) {
        const TableSpec *a = &now.tables[now.column_table[column]];
        const TableSpec *b = &old.tables[old.column_table[column]];
        if (strcmp(a->name, b->name) != 0) {
            config_fail(
                check->config, "embedding.tables",
                "the column '%s' reads the table '%s', but '%s' in %s, which train.init names",
                now.columns.items[column], a->name, b->name, check->path);
        }
        require_of_table(check, a->modulus == b->modulus, a->name, "modulus");
        require_of_table(check,
                         a->has_padding == b->has_padding &&
                             (!a->has_padding || a->padding_id == b->padding_id),
                         a->name, "padding_id");
    }
    require(check, !now.embedding.bags || now.embedding.pooling == old.embedding.pooling,
            "embedding.pooling");
}

static void check_optimizer(const InitCheck *check) {
    const OptimizerConfig *now = &check->config->optimizer, *old = &check->old->optimizer;
    const Widths *parts = &check->config->embedding.parts,
                 *old_parts = &check->old->embedding.parts;
    require(check, now->dense.name == old->dense.name, "optimizer.name");
    require(check, now->embedding.name == old->embedding.name, "optimizer.embedding.name");
    require(check,
            now->embedding.name != OPTIMIZER_ROWWISE_ADAGRAD ||
                (parts->count == old_parts->count &&
                 memcmp(parts->items, old_parts->items, (size_t)parts->count * sizeof(int)) == 0),
            "embedding.parts");
}

void run_check_init(const Config *config, const Checkpoint *init) {
    const Manifest *manifest = init->manifest;
    if (!manifest) {
        if (config->train.init_optimizer) {
            config_fail(config, "train.init_optimizer", "%s holds only weights", init->path);
        }
        return;
    }
    InitCheck check = {
        .config = config, .old = manifest->config, .schema = &manifest->schema, .path = init->path};
    check_columns(&check);
    check_labels(&check, manifest);
    check_network(&check);
    check_tables(&check);
    if (config->train.init_optimizer) {
        check_optimizer(&check);
    }
}
