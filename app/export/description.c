#include "app/export/parts.h"

#include "app/task/task.h"
#include "mlp/ops/kernels/cells.h"

#include <float.h>

Json *export_id(uint64_t id) {
    return json_text(text_format("%llu", (unsigned long long)id));
}

static Json *list_floats(const float *values, int count, int stride) {
    Json *list = values ? json_list() : NULL;
    for (int i = 0; values && i < count; i++) {
        json_push(list, json_printed("%.9g", values[i * stride]));
    }
    return list;
}

// Floats in their order, as integers.
static float float_at(int64_t place) {
    return float_from_bits((uint32_t)(place < 0 ? 0x80000000 - place : place));
}

// For each bucket boundary, the least raw value that reaches it: [boundaries][columns], and
// infinite where none does. Boundaries are logarithms of values in the data, so a server that
// compared its own logarithm to them could miss by a rounding, and a whole bucket.
static float *find_thresholds(const Model *model) {
    Schema raw = {.dense = model->schema.dense,
                  .dense_transformed = model->schema.dense_transformed};
    Schema result = transform_schema(&model->transform, &raw);
    int columns = raw.dense.count, count = model->transform.buckets - 1, values = count * columns;
    int64_t *below = NEW(int64_t, values), top = float_bits(FLT_MAX);
    Rows trial = {0}, bucketed = {0};
    rows_restart(&trial, &raw, count);
    trial.count = count;
    for (int i = 0; i < values; i++) {
        below[i] = -top - 1;
    }
    for (int64_t stride = 1LL << 31; stride > 0; stride /= 2) {
        for (int i = 0; i < values; i++) {
            trial.dense[i] = float_at(MIN(below[i] + stride, top));
        }
        rows_restart(&bucketed, &result, count);
        transform_append(&model->transform, &bucketed, &result, &trial, &raw);
        for (int i = 0; i < values; i++) {
            if (bucketed.sparse[i] < (uint64_t)(i / columns) + 2) {
                below[i] = MIN(below[i] + stride, top);
            }
        }
    }
    float *thresholds = NEW(float, values);
    for (int i = 0; i < values; i++) {
        thresholds[i] = float_at(below[i] + 1);
    }
    return thresholds;
}

static Json *list_thresholds(const Model *model) {
    int columns = model->transform.buckets ? model->schema.dense.count : 0;
    const float *thresholds = columns ? find_thresholds(model) : NULL;
    Json *lists = json_list();
    for (int c = 0; c < columns; c++) {
        int count = 0;
        while (count < model->transform.buckets - 1 && isfinite(thresholds[count * columns + c])) {
            count++;
        }
        json_push(lists, list_floats(thresholds + c, count, columns));
    }
    return lists;
}

static Json *describe_dense(const Model *model) {
    static const struct {
        double shift, missing;
    } rules[] = {[DENSE_LOG1P] = {1, 0},
                 [DENSE_LOG_PLUS2] = {2, 0.693147182},
                 [DENSE_LOG_PLUS3] = {3, 1.09861231},
                 [DENSE_LOG_PLUS3_ZERO] = {3, 0},
                 [DENSE_NONE] = {NAN, 0}};
    const Transform *transform = &model->transform;
    bool transformed = model->schema.dense_transformed;
    DenseRule rule = transformed ? DENSE_NONE : transform->rule;
    ShortString name = config_choice(model->config, "data.dense_transform");
    return JSON_MAP({"columns", json_names(&model->schema.dense)},
                    {"transform", json_text(transformed ? "none" : name.chars)},
                    {"log_shift", json_number(rules[rule].shift)},
                    {"missing", json_number(rules[rule].missing)},
                    {"logged_already", json_flag(transformed)},
                    {"mean", list_floats(transform->mean, transform->columns, 1)},
                    {"deviation", list_floats(transform->deviation, transform->columns, 1)},
                    {"bucket_thresholds", list_thresholds(model)});
}

// Such a model describes its task within `network`, as HSTU does, and any other in `tasks`.
static bool is_one_classifier(const Config *config) {
    return !config_has_tasks(config) && config->tasks->loss != LOSS_MSE &&
           !config_ranks_items(config);
}

static Json *describe_task(Json *json, const Model *model, const Task *task) {
    return JSON_SET(json, {"loss", json_text(config_word("model.loss", (int)task->loss).chars)},
                    {"classes", task->loss == LOSS_MSE ? NULL : json_integer(task->classes)},
                    {"logit_offset", json_printed("%.9g", task->logit_offset)},
                    {"class_names", json_names(&model->schema.labels[task->label].classes)});
}

static Json *list_tasks(const Model *model) {
    const Config *config = model->config;
    Json *tasks = json_list();
    for (const Task *task = config->tasks; task < config->tasks + config->task_count; task++) {
        Names outputs = task_output_names(task);
        Json *json = JSON_MAP({"name", task->name ? json_text(task->name) : NULL});
        json_push(tasks,
                  json_set(describe_task(json, model, task), "outputs", json_names(&outputs)));
    }
    return tasks;
}

static Json *describe_network(const Model *model) {
    const Config *config = model->config;
    const ModelSpec *spec = &config->model;
    if (config_ranks_items(config)) {
        return JSON_MAP({"loss", json_text("next_item")},
                        {"max_length", json_integer(spec->max_length)},
                        {"times", spec->times ? json_text(model->schema.bags.items[1]) : NULL},
                        {"temperature", json_number(spec->temperature)});
    }
    Json *json = json_map();
    if (spec->name == MODEL_dlrm) {
        JSON_SET(
            json,
            {"bottom_layers", json_integer(model->schema.dense.count ? spec->bottom_mlp.count : 0)},
            {"top_layers", json_integer(spec->top_mlp.count + 1)},
            {"interaction", json_text(config_choice(config, "model.interaction").chars)},
            {"dot_diagonal", json_flag(spec->dot_diagonal)},
            {"cross_layers",
             json_integer(spec->interaction == INTERACTION_CROSS ? spec->cross_layers : 0)});
    }
    JSON_SET(json, {"batch_norm", json_flag(spec->batch_norm)},
             {"batch_norm_epsilon", json_number(NORM_EPSILON)});
    return is_one_classifier(config) ? describe_task(json, model, config->tasks) : json;
}

// Whether a reader of version 1, which knows no nodes and one kind of table, can serve it.
static bool is_plain_dlrm(const Model *model) {
    const Config *config = model->config;
    const EmbeddingSpec *spec = &model->layout.embedding;
    bool plain = config->model.name == MODEL_dlrm && is_one_classifier(config) &&
                 spec->engine_count == 1 && spec->list_count == 0;
    for (const TableSpec *table = spec->tables; table < spec->tables + spec->table_count; table++) {
        plain &= table->dim == config->model.embedding_dim &&
                 table->pooling == config->embedding.defaults.pooling;
    }
    return plain;
}

// The earliest whose readers can serve it.
static int version_of(const Export *export) {
    return export->source->row_type == TYPE_I8 ? 3 : is_plain_dlrm(export->model) ? 1 : 2;
}

static Json *describe_id_formats(int rules) {
    const char *usual =
        rules == 1
            ? "a whole number is itself, modulo 2^64; other text is its XXH64 with seed 0, with "
              "true and false in lower case"
            : "a whole number in any spelling is itself, modulo 2^64; true is 1 and false 0; other "
              "text is its XXH64 with seed 0, with a fraction or a time in its standard form";
    return JSON_MAP(
        {"auto", json_text(text_format("%s; a missing value is the column's missing_id", usual))},
        {"hex", json_text("hexadecimal; a missing value is the column's missing_id")});
}

Json *export_describe(const Export *export) {
    const Manifest *manifest = export->source->manifest;
    const Model *model = export->model;
    const Config *config = model->config;
    int rules = import_id_rules(&export->rules);
    Json *json = JSON_MAP(
        {"format", json_text(EXPORT_FORMAT)}, {"version", json_integer(version_of(export))},
        {"step", json_integer(manifest->step)}, {"digest", json_hash(manifest->digest)},
        {"row_type", json_text(row_type_name(export->source->row_type))},
        {"dense", describe_dense(model)}, {"features", export_describe_features(export)},
        {"id_rules", json_integer(rules)}, {"id_formats", describe_id_formats(rules)},
        {"missing", json_names(&export->rules.missing)},
        {"not_missing", json_names(&export->rules.not_missing)},
        {"embedding_dim", json_integer(config->model.embedding_dim)},
        {"pooling", json_text(config_choice(config, "embedding.pooling").chars)},
        {"tables", export_describe_tables(export)}, {"network", describe_network(model)},
        {"nodes", net_describe(&model->net)});
    return is_one_classifier(config) || config_ranks_items(config)
               ? json
               : json_set(json, "tasks", list_tasks(model));
}

Json *export_describe_delta(const Export *export) {
    const Manifest *base = export->base->manifest, *later = export->source->manifest;
    return JSON_MAP(
        {"format", json_text(DELTA_FORMAT)}, {"version", json_integer(DELTA_VERSION)},
        {"base", JSON_MAP({"digest", json_hash(base->digest)}, {"step", json_integer(base->step)})},
        {"row_type", json_text(row_type_name(export->source->row_type))},
        {"step", json_integer(later->step)}, {"digest", json_hash(later->digest)});
}
