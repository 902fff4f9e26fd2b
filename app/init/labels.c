// Refuses a train.init whose classes would mean something else.
#include "app/init/parts.h"
#include "data/rows/classes.h"
#include "runtime/base/log.h"

#include <strings.h>

static bool keeps_class_one(const Manifest *manifest, int task, const Names *positive) {
    const Names *classes = &manifest->schema.labels[task].classes;
    const Names *old = &manifest->config->data.import.labels[task].positive;
    if (classes->count != 2) {
        return !manifest_denies_positive(manifest, task, positive);
    }
    return class_names_match(classes->items[1], class_name_of(positive)) ||
           (old->count > 1 && classes_are_same_set(old, positive));
}

void init_check_labels(const InitCheck *check) {
    const Config *config = check->config;
    const Manifest *manifest = check->manifest;
    require_same(check, config->data.keep_negatives == check->old->data.keep_negatives,
                 "data.keep_negatives");
    for (int t = 0; t < config->task_count; t++) {
        const Task *task = &config->tasks[t];
        const LabelSpec *now = &config->data.import.labels[t];
        const LabelSpec *old = &manifest->config->data.import.labels[t];
        if (now->positive.count > 0 && !keeps_class_one(manifest, t, &now->positive)) {
            const Names *classes = &manifest->schema.labels[t].classes;
            config_fail(config, config_task_key(task, "positive").chars,
                        "class 1 is '%s' in %s, which train.init names",
                        classes->count >= 2 ? classes->items[1] : "1", check->path);
        }
        if (now->column && old->column && strcasecmp(now->column, old->column) != 0) {
            log_warning("%s is '%s', but %s was trained on '%s'",
                        config_task_key(task, "label").chars, now->column, check->path,
                        old->column);
        }
    }
}
