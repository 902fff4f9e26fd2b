#include "app/run/selection.h"

#include "app/metrics/hits.h"
#include "app/task/task.h"

typedef struct TaskRange {
    const Task *first, *end;
} TaskRange;

static TaskRange selected_tasks(const Config *config) {
    const char *name = config->train.select_by.task;
    const Task *first = config->tasks + (name ? config_find_task(config, name) : 0);
    return (TaskRange){.first = first, .end = first + (name ? 1 : config->task_count)};
}

// Over the tasks that define the metric, by their weights.
static double mean_score(TaskRange tasks, Json *metrics, const char *name) {
    if (tasks.end - tasks.first == 1) {
        return metrics_score(metrics_of_task(metrics, tasks.first->name), name);
    }
    double sum = 0, weights = 0;
    for (const Task *task = tasks.first; task < tasks.end; task++) {
        double score = metrics_score(metrics_of_task(metrics, task->name), name);
        sum += isnan(score) ? 0 : task->weight * score;
        weights += isnan(score) ? 0 : task->weight;
    }
    return sum / weights;
}

static double loss_of(const Task *task, Json *metrics) {
    const Json *own = metrics_of_task(metrics, task->name);
    return task->loss == LOSS_MSE ? pow(json_get_number(own, "rmse"), 2)
                                  : json_get_number(own, "log_loss");
}

// The mean is geometric, so that a label's unit does not decide how much its task counts.
static double mean_loss(TaskRange tasks, Json *metrics) {
    if (tasks.end - tasks.first == 1) {
        return loss_of(tasks.first, metrics);
    }
    double sum = 0, weights = 0;
    for (const Task *task = tasks.first; task < tasks.end; task++) {
        double loss = loss_of(task, metrics);
        sum += loss > 0 ? task->weight * log(loss) : 0;
        weights += loss > 0 ? task->weight : 0;
    }
    return exp(sum / weights);
}

double selection_score(const Config *config, Json *metrics) {
    if (config_ranks_items(config)) {
        return json_get_number(metrics, hit_names(hits_k_of(metrics)).gain.chars);
    }
    TaskRange tasks = selected_tasks(config);
    bool all_binary = true;
    for (const Task *task = tasks.first; task < tasks.end; task++) {
        all_binary &= task_kind(task) == &task_binary;
    }
    double score = config->train.select_by.metric
                       ? mean_score(tasks, metrics, config_choice(config, "train.select_by").chars)
                   : all_binary ? mean_score(tasks, metrics, "auc")
                                : NAN;
    return isnan(score) ? -mean_loss(tasks, metrics) : score;
}

double selection_auc(const Config *config, Json *metrics) {
    return mean_score(selected_tasks(config), metrics, "auc");
}
