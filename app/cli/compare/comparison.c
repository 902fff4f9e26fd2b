#include "app/cli/compare/comparison.h"

#include "app/inputs/inputs.h"
#include "app/metrics/auc.h"
#include "app/task/task.h"
#include "data/import/format.h"
#include "data/rows/classes.h"
#include "runtime/base/log.h"

#include <strings.h>

static bool is_binary(const Contender *model, int task) {
    return task_kind(&model->config->tasks[task]) == &task_binary;
}

static const LabelSpec *label_of(const Contender *model, int task) {
    return &model->config->data.import.labels[task];
}

static void require_auc(const Contender *model) {
    const Config *config = model->config;
    for (int t = 0; t < config->task_count; t++) {
        if (is_binary(model, t)) {
            return;
        }
    }
    fail(EXIT_INPUT, "%s: the model %s, so it has no AUC to compare; `dlrm eval` gives its metrics",
         model->path,
         config_has_tasks(config)          ? "has no task of two classes"
         : config_ranks_items(config)      ? "ranks items"
         : config->tasks->loss == LOSS_MSE ? "is a regression"
                                           : "has more than two classes");
}

// Whether two configs name different labels. One that names none, or the usual one, leaves it to
// the data.
static bool columns_differ(const LabelSpec *a, const LabelSpec *b) {
    return a->column && b->column && !text_equals(a->column, "label") &&
           !text_equals(b->column, "label") && strcasecmp(a->column, b->column) != 0;
}

static bool positives_differ(const LabelSpec *a, const LabelSpec *b) {
    return a->positive.count && b->positive.count &&
           !classes_are_same_set(&a->positive, &b->positive);
}

static void require_same_label(const Comparison *comparison, const TaskPair *pair) {
    const Contender *a = &comparison->models[0], *b = &comparison->models[1];
    const LabelSpec *first = label_of(a, pair->tasks[0]), *second = label_of(b, pair->tasks[1]);
    const Task *task = &a->config->tasks[pair->tasks[0]];
    if (columns_differ(first, second)) {
        fail(EXIT_INPUT,
             "%s predicts the column '%s', but %s '%s'; to score both against one, name it with %s",
             a->path, first->column, b->path, second->column, config_task_key(task, "label").chars);
    }
    if (positives_differ(first, second)) {
        fail(EXIT_INPUT,
             "class 1 is '%s' for %s, but '%s' for %s (%s); a comparison needs one label",
             class_name_of(&first->positive), a->path, class_name_of(&second->positive), b->path,
             config_task_key(task, "positive").chars);
    }
}

// The task of `b` that is compared with that of `a`, or -1: the one of its name, or else of its
// label.
static int find_partner(const Contender *a, int task, const Contender *b) {
    const char *name = a->config->tasks[task].name;
    int partner = name && config_has_tasks(b->config)   ? config_find_task(b->config, name)
                  : name || config_has_tasks(b->config) ? -1
                                                        : 0;
    if (partner >= 0 && is_binary(b, partner)) {
        return partner;
    }
    const LabelSpec *own = label_of(a, task);
    for (int t = 0; t < b->config->task_count; t++) {
        const LabelSpec *other = label_of(b, t);
        if (is_binary(b, t) && !positives_differ(own, other) &&
            strcasecmp(own->column ? own->column : "label",
                       other->column ? other->column : "label") == 0) {
            return t;
        }
    }
    return -1;
}

static void note_tasks_left_out(const Comparison *comparison, int side) {
    const Contender *model = &comparison->models[side];
    Names names = {0};
    for (int t = 0; config_has_tasks(model->config) && t < model->config->task_count; t++) {
        names_add(&names, model->config->tasks[t].name);
    }
    for (int p = 0; names.count && p < comparison->pair_count; p++) {
        names_remove(&names, model->config->tasks[comparison->pairs[p].tasks[side]].name);
    }
    if (names.count > 0) {
        log_info("%s: these tasks have no AUC in both models, and are left out: %s", model->path,
                 names_join(&names, ", "));
    }
}

static void pair_tasks(Comparison *comparison) {
    const Contender *a = &comparison->models[0], *b = &comparison->models[1];
    for (int t = 0; t < a->config->task_count; t++) {
        int partner = is_binary(a, t) ? find_partner(a, t, b) : -1;
        if (partner >= 0) {
            const char *name = a->config->tasks[t].name;
            TaskPair *pair = &comparison->pairs[comparison->pair_count++];
            *pair = (TaskPair){.tasks = {t, partner},
                               .name = name ? name : b->config->tasks[partner].name};
            require_same_label(comparison, pair);
        }
    }
    if (comparison->pair_count == 0) {
        fail(EXIT_INPUT, "%s and %s share no task of two classes, by its name or by its label",
             a->path, b->path);
    }
    note_tasks_left_out(comparison, 0);
    note_tasks_left_out(comparison, 1);
}

static void require_files(const Names *data) {
    for (int i = 0; i < data->count; i++) {
        if (format_is_stream(data->items[i])) {
            fail(EXIT_INPUT, "%s: a pipe cannot be read for each model; save its data to a file",
                 import_display_name(data->items[i]));
        }
    }
}

static void require_labels(const Comparison *comparison, int side, const char *name) {
    const Contender *model = &comparison->models[side];
    const Schema *data = dataset_schema(model->data);
    for (int p = 0; data->label_count > 0 && p < comparison->pair_count; p++) {
        if (!data->labels[comparison->pairs[p].tasks[side]].absent) {
            return;
        }
    }
    const Task *task = &model->config->tasks[comparison->pairs->tasks[side]];
    const char *column = label_of(model, comparison->pairs->tasks[side])->column;
    fail(EXIT_INPUT, "%s: the data has no labels for %s%s; %s=COLUMN names their column", name,
         model->path, column ? text_format(", which looks for them in '%s'", column) : "",
         config_task_key(task, "label").chars);
}

static void require_same_rows(const Comparison *comparison, const char *name) {
    const Contender *a = &comparison->models[0], *b = &comparison->models[1];
    const char *file = dataset_file_of_other_rows(a->data, b->data);
    if (file) {
        fail(EXIT_INPUT,
             "%s: %s and %s do not read the same rows of it (%lld and %lld in all), as they skip "
             "different lines or split them otherwise; mend or remove the bad lines",
             file, a->path, b->path, (long long)dataset_rows(a->data),
             (long long)dataset_rows(b->data));
    }
    if (comparison->rows > AUC_MOST_PLACED) {
        fail(EXIT_INPUT, "%s: one comparison takes at most %d rows: score a part of the data", name,
             AUC_MOST_PLACED);
    }
}

// The column that a model's config names, if the data has groups for it; or NULL.
static const char *group_column(const Contender *model) {
    return dataset_schema(model->data)->has_group ? model->config->data.import.group : NULL;
}

static const Contender *choose_grouping(const Comparison *comparison, const char *name) {
    const Contender *a = &comparison->models[0], *b = &comparison->models[1];
    bool chosen = false;
    for (int i = 0; i < comparison->overrides->count; i++) {
        chosen |= text_starts_with(comparison->overrides->items[i], "data.group=");
    }
    if (chosen && !a->config->data.import.group) {
        return NULL;
    }
    const char *first = group_column(a), *second = group_column(b);
    if (chosen && !first && !second) {
        fail(EXIT_INPUT, "%s: there is no column '%s' (data.group) to take the groups from", name,
             a->config->data.import.group);
    }
    if (first && second && strcasecmp(first, second) != 0) {
        fail(EXIT_INPUT,
             "%s groups the rows by '%s', but %s by '%s'; choose with data.group=COLUMN, or "
             "data.group=null for no groups",
             a->path, first, b->path, second);
    }
    return first ? a : second ? b : dataset_schema(a->data)->has_group ? a : NULL;
}

Comparison *comparison_open(const Comm *comm, char *const *models, const Names *data,
                            const Names *overrides) {
    Comparison *comparison = NEW(Comparison, 1);
    comparison->comm = comm;
    comparison->overrides = overrides;
    require_files(data);
    for (int side = 0; side < 2; side++) {
        ModelPreview preview = model_preview(comm, models[side], overrides);
        comparison->models[side] = (Contender){
            .path = models[side], .config = preview.config, .manifest = preview.manifest};
        require_auc(&comparison->models[side]);
    }
    pair_tasks(comparison);
    for (int side = 0; side < 2; side++) {
        Contender *model = &comparison->models[side];
        log_info("reading the data for %s", model->path);
        model->data = inputs_open(comm, model->config, data, &model->manifest->schema);
        require_labels(comparison, side, data->items[0]);
    }
    comparison->rows = dataset_rows(comparison->models[0].data);
    require_same_rows(comparison, data->items[0]);
    comparison->grouping = choose_grouping(comparison, data->items[0]);
    return comparison;
}
