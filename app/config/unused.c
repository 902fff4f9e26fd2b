// Warnings of keys that have no effect. A resolved config spells out every default, so a key counts
// only where it has another value.
#include "app/config/check.h"
#include "app/config/settings.h"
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

void config_warn_unused(const Config *config) {
    const ConfigOrigins *origins = config->origins;
    for (const Setting *s = origins->settings; s < origins->settings + origins->count; s++) {
        warn_if(!config_uses(config, s->key), s->name, "with this optimizer.name");
    }
    const Setting *steps = settings_named(origins, "train.steps");
    const Setting *epochs = settings_named(origins, "train.epochs");
    warn_if(steps && epochs && epochs->layer > steps->layer, "train.epochs",
            "beside train.steps; add train.steps=null");
    const ModelSpec *model = &config->model;
    const OptimizerConfig *optimizer = &config->optimizer;
    bool crosses = model->name != MODEL_dlrm || model->interaction == INTERACTION_CROSS;
    bool by_auc = text_ends_with(config_choice(config, "train.select_by").chars, "auc");
    warn_if_changed(config, optimizer->schedule.decay_steps == 0, "optimizer.decay_start",
                    "without optimizer.decay_steps");
    warn_if_changed(config, optimizer->plateau_factor == 1, "optimizer.plateau_patience",
                    "without optimizer.plateau_factor");
    warn_if(model->dot_diagonal && model->interaction != INTERACTION_DOT, "model.dot_diagonal",
            "without model.interaction: dot");
    warn_if_changed(config, !crosses, "model.cross_layers", "without model.interaction: cross");
    warn_if_changed(config, !crosses, "model.cross_rank", "without model.interaction: cross");
    warn_if_changed(config, config->task.classes == 2, "model.top_k", "with two classes");
    warn_if_changed(config, model->top_mlp.count == 0, "model.dropout",
                    "without a layer in model.top_mlp");
    warn_if(config->task.classes > 2 && by_auc, "train.select_by",
            "as more than two classes have no AUC; the log loss selects");
    warn_if(config->task.classes > 2 && config->data.import.positive, "model.classes",
            "beyond 2, as data.positive leaves two classes");
    warn_if_changed(config, config->embedding.store == STORE_DEVICE, "embedding.cache_mb",
                    "without embedding.store: host or disk");
    warn_if_changed(config, config->embedding.store != STORE_DISK, "embedding.directory",
                    "without embedding.store: disk");
}

void config_warn_unused_by(const Config *config, const Schema *schema) {
    static const char *const of_dense[] = {"data.dense_transform", "data.standardize",
                                           "data.buckets", "model.bottom_dropout"};
    for (int i = 0; i < COUNT_OF(of_dense); i++) {
        warn_if_changed(config, schema->dense.count == 0, of_dense[i], "without dense columns");
    }
    warn_if_changed(config, schema->bags.count == 0, "embedding.pooling", "without bags");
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
        bool read = text_starts_with(s->name, "data.") ? !is_applied_in_training(s->name)
                                                       : strcmp(s->name, "model.classes") == 0 ||
                                                             strcmp(s->name, "model.loss") == 0;
        warn_if(!read && s->layer == origins->layer, s->name, "here; give it to `dlrm train`");
    }
}
