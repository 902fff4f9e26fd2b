#include "app/task/evaluator.h"

Evaluator evaluator_create(const Platform *platform, const Task *tasks, int task_count) {
    Evaluator evaluator = {.platform = platform, .tasks = tasks, .task_count = task_count};
    for (int t = 0; t < task_count; t++) {
        evaluator.accumulators[t] = accumulator_create(platform, &tasks[t]);
    }
    return evaluator;
}

void evaluator_add(Evaluator *evaluator, const Rows *rows, const Scores *scores) {
    for (int t = 0; t < evaluator->task_count; t++) {
        accumulator_add(evaluator->accumulators[t], rows, evaluator->task_count,
                        &(Scores){.rows = scores->rows,
                                  .columns = task_score_columns(&evaluator->tasks[t]),
                                  .values = scores_at(scores, evaluator->tasks, t, 0)});
    }
    evaluator->rows += rows->count;
}

static Json *finish_task(Evaluator *evaluator, int task) {
    Metrics metrics = accumulator_finish(evaluator->accumulators[task]);
    evaluator->constant[task] = metrics.constant;
    return metrics_json(&metrics);
}

Json *evaluator_finish(Evaluator *evaluator) {
    if (!evaluator->tasks->name) {
        return finish_task(evaluator, 0);
    }
    Json *tasks = json_map();
    for (int t = 0; t < evaluator->task_count; t++) {
        json_set(tasks, evaluator->tasks[t].name, finish_task(evaluator, t));
    }
    return JSON_MAP({"rows", json_integer(comm_sum(evaluator->platform->comm, evaluator->rows))},
                    {"tasks", tasks});
}

void evaluator_restart(Evaluator *evaluator) {
    for (int t = 0; t < evaluator->task_count; t++) {
        accumulator_restart(evaluator->accumulators[t]);
    }
    evaluator->rows = 0;
}
