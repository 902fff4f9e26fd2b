// The kinds of task. A kind turns a network's scores into outputs for users, and into metrics.
#pragma once

#include "app/metrics/metrics.h"
#include "app/metrics/sums.h"
#include "app/platform/platform.h"
#include "data/rows/rows.h"

// What a network gives for some rows, in host memory.
typedef struct Scores {
    int64_t rows;
    int columns;   // of all tasks together
    float *values; // task after task, each [rows][task_score_columns]
} Scores;

// The scores of task number `task` for one row, which those for the next rows follow.
static inline float *scores_at(const Scores *scores, const Task *tasks, int task, int64_t row) {
    return scores->values + scores->rows * tasks_score_columns(tasks, task) +
           row * task_score_columns(&tasks[task]);
}

// Adds Task.logit_offset, which only a model of one task has.
void scores_add_offset(const Scores *scores, const Task *tasks);

// Of a row whose score is not finite. `place` says which it is.
__attribute__((noreturn)) void scores_fail_at(const char *place);

typedef struct MetricAccumulator MetricAccumulator;

enum { TASK_MAX_OUTPUTS = 2 };

typedef struct TaskKind {
    // The names of a row's outputs. One that is called "class" is a class's number.
    const char *outputs[TASK_MAX_OUTPUTS];
    int output_count;
    const char *main_metric; // the one figure that says how good a model is
    void (*predict)(const float *scores, double *outputs);
    // Gets only the rows that have the task's label, with only that label and its own scores.
    void (*accumulate)(MetricAccumulator *accumulator, const Rows *rows, const Scores *scores);
    void (*complete_sums)(MetricAccumulator *accumulator);            // this rank's; may be NULL
    void (*finish)(MetricAccumulator *accumulator, Metrics *metrics); // collective
    void (*forget)(MetricAccumulator *accumulator); // what it keeps of rows; may be NULL
} TaskKind;

extern const TaskKind task_binary, task_multiclass, task_regression;

const TaskKind *task_kind(const Task *task);

// Its columns in predictions: the kind's outputs, each behind "NAME_" if the task has a name.
Names task_output_names(const Task *task);

struct MetricAccumulator {
    const Platform *platform;
    const Task *task;
    MetricSums *sums;       // before `finish`, they become those of all ranks
    int64_t least, most;    // of a number that is equal for equal scores
    bool weighted, grouped; // the data has such a column
    void *rows;             // what a kind keeps of each
    Rows labelled;          // room to pick those with a label
    float *labelled_scores;
};

// It belongs to the current scope.
MetricAccumulator *accumulator_create(const Platform *platform, const Task *task);
// Adds this rank's rows, each with `label_count` labels, and the task's own scores for them.
void accumulator_add(MetricAccumulator *accumulator, const Rows *rows, int label_count,
                     const Scores *scores);
// Collective, with the device idle. Every rank gets the same result.
Metrics accumulator_finish(MetricAccumulator *accumulator);
// After that: makes it empty, and keeps its buffers.
void accumulator_restart(MetricAccumulator *accumulator);

// For a kind of classes to finish with.
void accumulator_add_weighted_loss(const MetricAccumulator *accumulator, Metrics *metrics);

typedef struct EvaluationLoad {
    double rows, positives; // of all ranks
    int ranks;
    bool grouped, weighted;
    bool on_host; // the device is the CPU
} EvaluationLoad;

// Bytes of one rank.
typedef struct EvaluationFootprint {
    double kept;      // on the host, from accumulator_add on
    double finishing; // more there, in accumulator_finish
    double device;    // on a GPU, in accumulator_finish
} EvaluationFootprint;

// Of a binary task. Others keep nothing of a row.
EvaluationFootprint task_binary_footprint(const EvaluationLoad *load);
