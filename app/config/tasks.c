#include "app/config/tasks.h"

#include <ctype.h>

enum { MAX_TASK_NAME = 64 };

// A name becomes part of columns, tensors, keys and tags, and needs no escape in any of them.
static bool is_plain(const char *name) {
    for (const char *c = name; *c; c++) {
        if (*c & 0x80 || !(isalnum((unsigned char)*c) || *c == '_' || *c == '-')) {
            return false;
        }
    }
    return isalpha((unsigned char)name[0]) && strlen(name) <= MAX_TASK_NAME;
}

static int task_level(ConfigOrigins *origins, const char *name, const YamlNode *at) {
    Names *tasks = &origins->tasks;
    int task = schema_find(tasks, name);
    if (task >= 0 && strcmp(tasks->items[task], name) != 0) {
        node_fail(at, "the tasks '%s' and '%s' differ only in letter case", tasks->items[task],
                  name);
    }
    if (task >= 0) {
        return LEVEL_FIRST_TASK - task;
    }
    if (!is_plain(name)) {
        node_fail(at,
                  "'%.100s' cannot name a task: that takes a letter, and then up to %d letters, "
                  "digits, _ or -, all in ASCII. The task's `label` may name any column",
                  name, MAX_TASK_NAME - 1);
    }
    if (tasks->count == MOST_TASKS) {
        node_fail(at, "there may be %d tasks", MOST_TASKS);
    }
    origins->tasks_layer = tasks->count == 0 ? origins->layer : origins->tasks_layer;
    names_add(tasks, name);
    return LEVEL_FIRST_TASK - (tasks->count - 1);
}

// `null` takes back a task of an earlier file. With no value at all, a task has the defaults.
static void set_task(ConfigOrigins *origins, const char *name, const YamlNode *at,
                     const YamlNode *map) {
    settings_require_map(map, "a task");
    if (node_spells_null(map)) {
        int task = names_find(&origins->tasks, name);
        if (task < 0) {
            node_fail(at, "there is no task '%.100s' to take back; {} is one with the defaults",
                      name);
        }
        settings_drop_level(origins, LEVEL_FIRST_TASK - task);
        return;
    }
    int level = task_level(origins, name, at);
    for (int i = 0; i < map->count; i++) {
        settings_set(origins, level, map->keys[i]->text, map->keys[i], map->items[i]);
    }
}

void tasks_set(ConfigOrigins *origins, const char *name, const YamlNode *at,
               const YamlNode *value) {
    const char *first = strchr(name, '.'), *last = strrchr(name, '.');
    if (first && first != last) {
        char *task = text_format("%.*s", (int)(last - first - 1), first + 1);
        settings_set(origins, task_level(origins, task, at), last + 1, at, value);
    } else if (first) {
        set_task(origins, first + 1, at, value);
    } else {
        settings_require_map(value, "tasks");
        while (value->kind == NODE_NULL && origins->tasks.count > 0) {
            settings_drop_level(origins, LEVEL_FIRST_TASK);
        }
        for (int i = 0; i < value->count; i++) {
            set_task(origins, value->keys[i]->text, value->keys[i], value->items[i]);
        }
    }
}

void tasks_replace_keys(Config *config) {
    ConfigOrigins *origins = config->origins;
    for (int i = origins->count - 1; origins->tasks.count > 0 && i >= 0; i--) {
        Setting *setting = &origins->settings[i];
        if (!(setting->key->flags & KEY_ONLY_TASK)) {
            continue;
        }
        if (setting->layer >= origins->tasks_layer) {
            config_fail(config, setting->name, "with `tasks`, each task has its own: tasks.%s%s",
                        origins->tasks.items[0], strchr(setting->name, '.'));
        }
        settings_remove(origins, setting);
    }
}

void tasks_create(Config *config) {
    const Names *names = &config->origins->tasks;
    config->task.weight = 1;
    if (config_ranks_items(config)) {
        if (names->count > 0) {
            config_fail(config, "tasks", "HSTU has one task, the next item; add tasks=null");
        }
        config->task.loss = LOSS_NEXT_ITEM;
        config->task.width = config->model.embedding_dim;
        config->task.top_k = config_given(config, "model.top_k") ? config->task.top_k : 10;
        if (config->task.top_k > RANKING_MAX_K) {
            config_fail(config, "model.top_k", "HSTU ranks at most %d items a row", RANKING_MAX_K);
        }
    }
    // Dropping non-clicks raised the odds.
    config->task.logit_offset = log(config->data.keep_negatives);
    config->task_count = MAX(names->count, 1);
    config->tasks = NEW(Task, config->task_count);
    config->data.import.label_count = names->count;
    for (int t = 0; t < config->task_count; t++) {
        config->tasks[t] = config->task;
        config->tasks[t].label = t;
        if (names->count > 0) {
            const char *name = config->tasks[t].name = names->items[t];
            config->data.import.labels[t] = (LabelSpec){.name = name, .column = name};
        }
    }
}

int config_find_task(const Config *config, const char *name) {
    return names_find(&config->origins->tasks, name);
}

LabelKey config_task_key(const Task *task, const char *leaf) {
    return label_rule_key((LabelRule){.task = task->name}, leaf);
}

LabelRules config_label_rules(const Config *config) {
    static const LabelRange ranges[] = {[LOSS_SOFTMAX] = LABELS_CLASS_NUMBER,
                                        [LOSS_BCE] = LABELS_PROBABILITY,
                                        [LOSS_MSE] = LABELS_FINITE,
                                        [LOSS_NEXT_ITEM] = LABELS_ANY};
    LabelRules rules = {0};
    for (const Task *task = config->tasks; task < config->tasks + config->task_count; task++) {
        rules.of[task->label] =
            (LabelRule){.range = ranges[task->loss], .classes = task->classes, .task = task->name};
    }
    return rules;
}

const char *config_task_difference(const Config *a, const Config *b) {
    if (!names_equal(&a->origins->tasks, &b->origins->tasks)) {
        return "tasks";
    }
    for (int t = 0; t < a->task_count; t++) {
        const Task *one = &a->tasks[t], *other = &b->tasks[t];
        if (one->loss != other->loss || one->classes != other->classes) {
            return text_copy(
                config_task_key(one, one->loss != other->loss ? "loss" : "classes").chars);
        }
    }
    return NULL;
}

static bool has_two_classes(const Task *task) {
    return task->loss != LOSS_MSE && task->classes == 2;
}

static void check_task(const Config *config, const Task *task) {
    LabelKey loss = config_task_key(task, "loss");
    if (task->loss != LOSS_SOFTMAX && task->classes != 2) {
        config_fail(config, config_task_key(task, "classes").chars,
                    "more than two classes need %s: softmax", loss.chars);
    }
    if (task->loss == LOSS_MSE && config->data.import.labels[task->label].positive.count > 0) {
        config_fail(config, config_task_key(task, "positive").chars,
                    "it makes two classes, but %s is mse", loss.chars);
    }
    if (task->split == SPLIT_CLASS && config->task_count > 1) {
        config_fail(config, "model.split", "a split by class is for one task alone");
    }
    if (task->split == SPLIT_CLASS && task->loss != LOSS_SOFTMAX) {
        config_fail(config, "model.split", "a split by class needs %s: softmax", loss.chars);
    }
    if (config->data.keep_negatives < 1 && config->task_count > 1) {
        config_fail(config, "data.keep_negatives",
                    "it is for one task alone, as dropping one task's rows would bias the others");
    }
    if (config->data.keep_negatives < 1 && !has_two_classes(task)) {
        config_fail(config, "data.keep_negatives",
                    task->loss == LOSS_MSE ? "it needs two classes, but %s is mse"
                                           : "it needs %s to be 2",
                    config_task_key(task, task->loss == LOSS_MSE ? "loss" : "classes").chars);
    }
}

// The task that train.select_by names, or the only one; else NULL.
static const Task *selected_task(const Config *config) {
    const char *name = config->train.select_by.task;
    REQUIRE(config->tasks);
    if (!name) {
        return config->task_count == 1 ? config->tasks : NULL;
    }
    int task = config_find_task(config, name);
    if (task < 0) {
        config_fail(config, "train.select_by", "there is no task '%.100s'%s%s", name,
                    config_has_tasks(config) ? "; the tasks are " : "",
                    config_has_tasks(config) ? names_join(&config->origins->tasks, ", ") : "");
    }
    return &config->tasks[task];
}

static bool has_metric(const Task *task, const char *metric) {
    if (text_ends_with(metric, "auc") && task->name) { // without `tasks` this only warns
        return has_two_classes(task);
    }
    return text_equals(metric, "auto") ||
           (task->loss == LOSS_MSE) == TEXT_ANY(text_equals, metric, "rmse", "mae");
}

static void check_selection(const Config *config) {
    const Task *selected = selected_task(config);
    ShortString metric = config_choice(config, "train.select_by");
    if (config_ranks_items(config) && config->train.select_by.metric) {
        config_fail(config, "train.select_by", "HSTU has no %s; `auto` selects by NDCG",
                    metric.chars);
    }
    bool found = false;
    for (int t = 0; t < config->task_count; t++) {
        const Task *task = &config->tasks[t];
        found |= (selected ? task == selected : task->weight > 0) && has_metric(task, metric.chars);
    }
    if (!found && !selected) {
        config_fail(config, "train.select_by", "no task has the metric %s and a weight above 0",
                    metric.chars);
    }
    if (!found) {
        config_fail(config, "train.select_by", "there is no %s where %s is %s%s", metric.chars,
                    config_task_key(selected, "loss").chars,
                    config_word("model.loss", (int)selected->loss).chars,
                    selected->classes > 2 ? ", with more than two classes" : "");
    }
    if (config->train.target_auc > 0 && !selected) {
        config_fail(config, "train.target_auc",
                    "say which task's AUC it is, as in train.select_by=%s.auc",
                    config->tasks->name);
    }
    if (config->train.target_auc > 0 && !has_two_classes(selected)) {
        config_fail(config, "train.target_auc", "there is no AUC with %s",
                    selected->loss == LOSS_MSE ? "the loss mse" : "more than two classes");
    }
}

void tasks_check(const Config *config) {
    double weights = 0;
    for (int t = 0; t < config->task_count; t++) {
        check_task(config, &config->tasks[t]);
        weights += config->tasks[t].weight;
    }
    if (weights == 0) {
        config_fail(config, "tasks", "all weights are 0, so nothing would be learned");
    }
    check_selection(config);
}
