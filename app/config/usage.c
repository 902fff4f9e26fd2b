#include "app/config/usage.h"

// The keys of labels, of dense columns and of their layers.
static bool needs_labelled_rows(const char *key) {
    return text_starts_with(key, "tasks.") || text_starts_with(key, "model.attention") ||
           TEXT_ANY(text_equals, key, "data.label", "data.positive", "data.weight", "data.group",
                    "data.dense_transformed", "data.dense_transform", "data.standardize",
                    "data.buckets", "data.keep_negatives", "model.loss", "model.classes",
                    "model.split", "model.initializer", "embedding.pooling", "embedding.padding_id",
                    "train.target_auc");
}

// A key of `model` is used by all models, unless some model lists it. Other keys of the
// embeddings' width go with model.embedding_dim.
bool config_model_has(const Config *config, const ConfigKey *key) {
    if (config_ranks_items(config) ? needs_labelled_rows(key->name)
                                   : text_equals(key->name, "data.leave_last_out")) {
        return false;
    }
    const char *leaf = TEXT_ANY(text_equals, key->name, "embedding.dim", "embedding.parts")
                           ? "embedding_dim"
                       : text_starts_with(key->name, "model.") ? key->name + strlen("model.")
                                                               : "";
    bool listed = false;
    for (int model = 0; model < MODEL_COUNT; model++) {
        for (const char *const *own = net_models[model]->keys; *own; own++) {
            listed |= strcmp(*own, leaf) == 0;
            if (model == config->model.name && strcmp(*own, leaf) == 0) {
                return true;
            }
        }
    }
    return !listed;
}

static bool lacks_history_for(const Config *config, const ConfigKey *key) {
    return config->model.attention.histories.count == 0 && !config_ranks_items(config) &&
           TEXT_ANY(text_equals, key->name, "model.attention_mlp", "model.max_length");
}

bool config_model_reads(const Config *config, const ConfigKey *key) {
    return config_model_has(config, key) && !lacks_history_for(config, key);
}

bool config_uses(const Config *config, const ConfigKey *key) {
    unsigned kinds = 1U << config->optimizer.dense.name | 1U << config->optimizer.embedding.name;
    for (int i = 0; i < config->embedding.table_count; i++) {
        kinds |= 1U << config->embedding.tables[i].optimizer.name;
    }
    bool replaced = (key->flags & KEY_ONLY_TASK) && config_has_tasks(config);
    return config_model_reads(config, key) && !replaced &&
           (!key->optimizers || (key->optimizers & kinds));
}
