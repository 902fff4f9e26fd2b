// The metrics of all tasks of a model, over one set of rows.
#pragma once

#include "app/task/task.h"

// What it makes belongs to the current scope.
typedef struct Evaluator {
    const Platform *platform;
    const Task *tasks;
    int task_count;
    int64_t rows; // of this rank
    MetricAccumulator *accumulators[MOST_LABELS];
    bool constant[MOST_LABELS]; // at the end: every row got the same score
} Evaluator;

Evaluator evaluator_create(const Platform *platform, const Task *tasks, int task_count);
void evaluator_add(Evaluator *evaluator, const Rows *rows, const Scores *scores); // this rank's
Json *evaluator_finish(Evaluator *evaluator); // as accumulator_finish
void evaluator_restart(Evaluator *evaluator);
