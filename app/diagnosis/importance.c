#include "app/diagnosis/importance.h"

#include "data/dataset/order.h"
#include "data/dataset/shuffled.h"
#include "runtime/base/log.h"
#include "runtime/base/random.h"

#include <stdlib.h>

typedef struct ColumnLoss {
    int column;
    double lost[MOST_TASKS];
} ColumnLoss;

void importance_check(const Dataset *data, const char *name) {
    if (dataset_rows(data) > INT32_MAX) {
        fail(EXIT_INPUT, "%s: importance takes at most %d rows: score a part of the data", name,
             INT32_MAX);
    }
}

static double main_score(Json *metrics, const Task *task) {
    return metrics_score(metrics_of_task(metrics, task->name), task_kind(task)->main_metric);
}

// By the first task, with the most important column first.
static int compare_losses(const void *a, const void *b) {
    const ColumnLoss *x = a, *y = b;
    double first = fmax(x->lost[0], -INFINITY), second = fmax(y->lost[0], -INFINITY);
    return first == second ? x->column - y->column : first > second ? -1 : 1;
}

// The only task's value itself, or else a map of each task's.
static Json *by_task(const Config *config, Json *const *values) {
    if (!config_has_tasks(config)) {
        return values[0];
    }
    Json *map = json_map();
    for (int t = 0; t < config->task_count; t++) {
        json_set(map, config->tasks[t].name, values[t]);
    }
    return map;
}

static Json *describe(Json *metrics, const Config *config, const Names *columns,
                      ColumnLoss *losses) {
    Json *importance = json_map(), *values[MOST_TASKS] = {0};
    qsort(losses, (size_t)columns->count, sizeof *losses, compare_losses);
    for (const ColumnLoss *loss = losses; loss < losses + columns->count; loss++) {
        for (int t = 0; t < config->task_count; t++) {
            values[t] = json_number(loss->lost[t]);
        }
        json_set(importance, columns->items[loss->column], by_task(config, values));
    }
    for (int t = 0; t < config->task_count; t++) {
        values[t] = json_text(task_kind(&config->tasks[t])->main_metric);
    }
    return JSON_SET(metrics, {"importance_metric", by_task(config, values)},
                    {"importance", importance});
}

// All columns and all models get one permutation, so that their results differ by little chance.
Json *importance_add(Json *metrics, Session *session, Dataset *data,
                     const EvaluationSpec *evaluation) {
    const Config *config = session->model->config;
    EvaluationSpec quiet = {
        .should_stop = evaluation->should_stop, .context = evaluation->context, .quiet = true};
    AUTO(names_free) Names columns = shuffled_columns(dataset_schema(data), &config->data.dense);
    AUTO_FREE ColumnLoss *losses = NEW(ColumnLoss, columns.count);
    AUTO_FREE int32_t *donors = NEW(int32_t, dataset_rows(data));
    order_permutation(donors, dataset_rows(data), random_seed_for(0, "importance"));
    for (int c = 0; c < columns.count; c++) {
        AUTO_SCOPE;
        if (log_progress_due()) {
            log_progress("importance: column %d of %d", c + 1, columns.count);
        }
        Json *shuffled = session_evaluate(
            session, shuffled_dataset(data, columns.items[c], &config->data.dense, donors), &quiet);
        if (!shuffled) {
            return NULL;
        }
        losses[c].column = c;
        for (int t = 0; t < config->task_count; t++) {
            losses[c].lost[t] =
                main_score(metrics, &config->tasks[t]) - main_score(shuffled, &config->tasks[t]);
        }
    }
    return describe(metrics, config, &columns, losses);
}
