// Shapes are checked as the weights load. This refuses what fits and would still mean something
// else.
#include "app/init/parts.h"
#include "app/inputs/import_spec.h"
#include "runtime/base/log.h"

static void check_ids(const InitCheck *check, const Schema *columns) {
    const Schema *schema = &check->manifest->schema;
    ImportSpec spec = import_spec_of(check->config, NULL, LABEL_REQUIRED);
    ImportSpec old_spec = import_spec_of(check->old, NULL, LABEL_REQUIRED);
    for (int i = 0; i < schema_id_count(schema); i++) {
        const char *column = schema_id_column(schema, i);
        IdFormat own = schema->id_formats[i], asked = import_id_format(&spec, column, own);
        bool kept =
            names_find(&columns->sparse, column) >= 0 || names_find(&columns->bags, column) >= 0;
        require_same(check,
                     !kept || asked == own || asked == import_id_format(&old_spec, column, own),
                     "data.id_format");
    }
    require_same(check, !spec.id_rules || spec.id_rules == schema->id_rules, "data.id_rules");
    const char *other = !names_equal(&spec.missing, &old_spec.missing)           ? "missing"
                        : !names_equal(&spec.not_missing, &old_spec.not_missing) ? "not_missing"
                                                                                 : NULL;
    for (int b = 0; b < schema->bags.count; b++) {
        const char *bag = schema->bags.items[b];
        bool same =
            names_find(&columns->bags, bag) < 0 ||
            text_equals(import_bag_separator(&spec, bag), import_bag_separator(&old_spec, bag));
        other = same ? other : "bag_separator";
    }
    if (other) { // new logs may differ so
        log_warning(
            "data.%s is not as in %s, so the same text may give other ids than it did there", other,
            check->path);
    }
}

static void check_transform(const InitCheck *check, const Schema *columns) {
    const DataConfig *data = &check->config->data, *old = &check->old->data;
    bool kept = false;
    for (int i = 0; i < columns->dense.count; i++) {
        kept |= names_find(&check->manifest->schema.dense, columns->dense.items[i]) >= 0;
    }
    require_same(check, !kept || data->dense_transform == old->dense_transform,
                 "data.dense_transform");
    require_same(check, !kept || data->standardize == old->standardize, "data.standardize");
    require_same(check, !kept || data->buckets == old->buckets, "data.buckets");
}

static void check_network(const InitCheck *check) {
    const ModelSpec *model = &check->config->model, *old = &check->old->model;
    require_same(check, model->name == old->name, "model.name");
    require_same(check, model->interaction == old->interaction, "model.interaction");
    require_same(check,
                 model->interaction != INTERACTION_DOT || model->dot_diagonal == old->dot_diagonal,
                 "model.dot_diagonal");
    if (config_ranks_items(check->config)) {
        require_same(check, model->heads == old->heads, "model.heads");
        require_same(check, model->layers == old->layers, "model.layers");
        require_same(check, model->max_length == old->max_length, "model.max_length");
    }
    require_same(check, model->batch_norm == old->batch_norm, "model.batch_norm");
    const char *task_key = config_task_difference(check->config, check->old);
    require_same(check, !task_key, task_key);
}

Schema *init_check(const Config *config, const Checkpoint *init) {
    if (!init->manifest) {
        if (config->train.init_optimizer) {
            config_fail(config, "train.init_optimizer", "%s holds only weights", init->path);
        }
        return NULL;
    }
    InitCheck check = init_check_of(config, init);
    require_same(&check, !config->model.times == !check.old->model.times, "model.times");
    Schema columns = init_choose_columns(&check);
    check_ids(&check, &columns);
    check_transform(&check, &columns);
    check_network(&check);
    init_check_labels(&check);
    require_same(&check,
                 !config->train.init_optimizer ||
                     config->optimizer.dense.name == check.old->optimizer.dense.name,
                 "optimizer.name");
    return memory_copy(&columns, sizeof columns);
}
