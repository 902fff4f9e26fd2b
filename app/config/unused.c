// Warnings of keys that have no effect. A resolved config spells out every default, so a key counts
// only where it has another value.
#include "app/config/settings.h"
#include "app/config/usage.h"
#include "runtime/base/log.h"

static void warn_if(bool unused, const char *key, const char *circumstance) {
    if (unused) {
        log_warning("%s has no effect %s", key, circumstance);
    }
}

static bool is_changed(const Config *config, const char *name) {
    const Setting *setting = settings_named(config->origins, name);
    const char *initial = setting ? setting->key->initial : NULL;
    return setting &&
           !(initial && setting->value.text && strcmp(setting->value.text, initial) == 0);
}

static void warn_if_changed(const Config *config, bool unused, const char *key,
                            const char *circumstance) {
    warn_if(unused && is_changed(config, key), key, circumstance);
}

static void warn_of_task(const Config *config, const Task *task) {
    bool by_auc = text_ends_with(config_choice(config, "train.select_by").chars, "auc");
    warn_if_changed(config, task->classes == 2 && task->loss != LOSS_NEXT_ITEM,
                    config_task_key(task, "top_k").chars,
                    task->loss == LOSS_MSE ? "with the loss mse" : "with two classes");
    warn_if(task->classes > 2 && by_auc && !task->name, "train.select_by",
            "as more than two classes have no AUC; the log loss selects");
    warn_if(
        task->classes > 2 && config->data.import.labels[task->label].positive.count > 0,
        config_task_key(task, "classes").chars,
        text_format("beyond 2, as %s leaves two classes", config_task_key(task, "positive").chars));
}

void config_warn_unused(const Config *config) {
    const ConfigOrigins *origins = config->origins;
    for (const Setting *s = origins->settings; s < origins->settings + origins->count; s++) {
        warn_if(!config_uses(config, s->key), s->name,
                config_model_reads(config, s->key) ? "with this optimizer.name"
                                                   : "without model.attention");
    }
    const Setting *steps = settings_named(origins, "train.steps");
    const Setting *epochs = settings_named(origins, "train.epochs");
    warn_if(steps && epochs && epochs->layer > steps->layer, "train.epochs",
            "beside train.steps; add train.steps=null");
    const ModelSpec *model = &config->model;
    const OptimizerConfig *optimizer = &config->optimizer;
    bool has_experts = model->name == MODEL_mmoe || model->name == MODEL_ple;
    bool crosses = config_has_cross_layers(config);
    warn_if_changed(config, optimizer->schedule.decay_steps == 0, "optimizer.decay_start",
                    "without optimizer.decay_steps");
    warn_if_changed(config, optimizer->plateau_factor == 1, "optimizer.plateau_patience",
                    "without optimizer.plateau_factor");
    warn_if(model->dot_diagonal && model->interaction != INTERACTION_DOT, "model.dot_diagonal",
            "without model.interaction: dot");
    warn_if_changed(config, !crosses, "model.cross_layers", "without model.interaction: cross");
    warn_if_changed(config, !crosses, "model.cross_rank", "without model.interaction: cross");
    warn_if_changed(config, model->top_mlp.count == 0 && !has_experts, "model.dropout",
                    "without a layer in model.top_mlp");
    warn_if_changed(config, model->sampling == SAMPLING_NONE, "model.negatives",
                    "with model.sampling: none");
    warn_if_changed(config, model->sampling == SAMPLING_BATCH, "model.candidates",
                    "with model.sampling: batch");
    bool has_classes = false;
    for (int t = 0; t < config->task_count; t++) {
        warn_of_task(config, &config->tasks[t]);
        has_classes |= config->tasks[t].loss != LOSS_MSE;
    }
    warn_if_changed(config, !has_classes, "data.group",
                    "with the loss mse, which has no group AUC");
    warn_if_changed(config, config->embedding.store == STORE_DEVICE, "embedding.cache_mb",
                    "without embedding.store: host or disk");
    warn_if_changed(config, config->embedding.store != STORE_DISK, "embedding.directory",
                    "without embedding.store: disk");
}

// Whether a table's bags are all histories, and there are some. A history that no table claims is
// in that of its query.
static bool has_only_histories(const Config *config, const Schema *schema,
                               const TableConfig *table) {
    const Attended *attention = &config->model.attention;
    Names columns = table->columns.count ? table->columns
                                         : (Names){.items = (char *[]){table->name}, .count = 1};
    bool history = false, pooled = false;
    for (int i = 0; i < columns.count; i++) {
        bool attended = schema_find(&attention->histories, columns.items[i]) >= 0;
        history |= attended || schema_find(&attention->queries, columns.items[i]) >= 0;
        pooled |= !attended && schema_find(&schema->bags, columns.items[i]) >= 0;
    }
    return history && !pooled;
}

static void warn_of_pooling(const Config *config, const Schema *schema) {
    static const char of_history[] = "on a history, which model.attention pools";
    int histories = config->model.attention.histories.count;
    warn_if_changed(config, schema->bags.count == histories, "embedding.pooling",
                    histories ? of_history : "without bags");
    for (int t = 0; t < config->embedding.table_count; t++) {
        const TableConfig *table = &config->embedding.tables[t];
        AUTO_FREE char *key = text_format("embedding.tables.%s.pooling", table->name);
        warn_if(config_given(config, key) && has_only_histories(config, schema, table), key,
                of_history);
    }
}

void config_warn_unused_by(const Config *config, const Schema *schema) {
    static const char *const of_dense[] = {"data.dense_transform", "data.standardize",
                                           "data.buckets", "model.bottom_dropout"};
    for (int i = 0; i < COUNT_OF(of_dense); i++) {
        warn_if_changed(config, schema->dense.count == 0, of_dense[i], "without dense columns");
    }
    warn_of_pooling(config, schema);
}

// Keys of the data that only training applies.
static bool is_applied_in_training(const char *name) {
    return text_equals(name, "data.dense_transform") ||
           TEXT_ANY(text_starts_with, name, "data.train", "data.valid", "data.test",
                    "data.standardize", "data.buckets", "data.keep_negatives");
}

void config_warn_unread(const Config *config) {
    const ConfigOrigins *origins = config->origins;
    for (const Setting *s = origins->settings; s < origins->settings + origins->count; s++) {
        bool read = text_starts_with(s->name, "data.")
                        ? !is_applied_in_training(s->name)
                        : (s->key->flags & (KEY_TASK | KEY_ONLY_TASK)) &&
                              !TEXT_ANY(text_ends_with, s->name, ".weight", ".top_k");
        read |= config_ranks_items(config) &&
                TEXT_ANY(text_equals, s->name, "model.name", "model.times");
        warn_if(!read && s->layer == origins->layer, s->name, "here; give it to `dlrm train`");
    }
}
