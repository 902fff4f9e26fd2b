// Shapes are checked as the weights load. This refuses what fits and would still mean something
// else.
#include "app/run/init.h"
#include "app/inputs/settings.h"
#include "runtime/base/log.h"

#include <strings.h>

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
    Names dense = schema_expand_runs(&data->dense, &schema->dense);
    check_list(check, "data.dense", &dense, &schema->dense, schema->named);
    check_list(check, "data.sparse", &data->sparse, &schema->sparse, schema->named);
    ImportSpec spec = settings_import_spec(check->config, NULL, LABEL_REQUIRED);
    require(check, !check->config->model.times == !check->old->model.times, "model.times");
    check_list(check, "data.bags", spec.bags ? spec.bags : &data->bags, &schema->bags, true);
    ImportSpec old_spec = settings_import_spec(check->old, NULL, LABEL_REQUIRED);
    for (int i = 0; i < schema->sparse.count + schema->bags.count; i++) {
        const char *column = schema_id_column(schema, i);
        IdFormat own = schema->id_formats[i], asked = import_id_format(&spec, column, own);
        require(check, asked == own || asked == import_id_format(&old_spec, column, own),
                "data.id_format");
    }
    require(check, !spec.id_rules || spec.id_rules == schema->id_rules, "data.id_rules");
    const char *other = !names_equal(&spec.missing, &old_spec.missing)           ? "missing"
                        : !names_equal(&spec.not_missing, &old_spec.not_missing) ? "not_missing"
                                                                                 : NULL;
    for (int b = 0; b < schema->bags.count; b++) {
        const char *bag = schema->bags.items[b];
        bool same =
            text_equals(import_bag_separator(&spec, bag), import_bag_separator(&old_spec, bag));
        other = same ? other : "bag_separator";
    }
    if (other) { // new logs may differ so
        log_warning(
            "data.%s is not as in %s, so the same text may give other ids than it did there", other,
            check->path);
    }
    require(check, data->dense_transform == old->dense_transform, "data.dense_transform");
    require(check, data->standardize == old->standardize, "data.standardize");
    require(check, data->buckets == old->buckets, "data.buckets");
}

static void check_network(const InitCheck *check) {
    const ModelSpec *model = &check->config->model, *old = &check->old->model;
    require(check, model->name == old->name, "model.name");
    require(check, model->interaction == old->interaction, "model.interaction");
    require(check,
            model->interaction != INTERACTION_DOT || model->dot_diagonal == old->dot_diagonal,
            "model.dot_diagonal");
    if (config_ranks_items(check->config)) {
        require(check, model->heads == old->heads, "model.heads");
        require(check, model->layers == old->layers, "model.layers");
        require(check, model->max_length == old->max_length, "model.max_length");
    }
    require(check, model->batch_norm == old->batch_norm, "model.batch_norm");
    require(check, names_equal(&model->gate_columns, &old->gate_columns), "model.gate_columns");
    require(check, names_equal(&model->second_gate_columns, &old->second_gate_columns),
            "model.second_gate_columns");
    const char *task_key = config_task_difference(check->config, check->old);
    require(check, !task_key, task_key);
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
    check_network(&check);
    init_check_labels(&check, manifest);
    init_check_tables(&check);
    if (config->train.init_optimizer) {
        init_check_optimizer(&check);
    }
}
