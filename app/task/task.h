// The kinds of task. A kind turns a network's scores into outputs for users, and into metrics.
#pragma once

#include "app/metrics/metrics.h"
#include "app/metrics/sums.h"
#include "app/platform/platform.h"
#include "data/rows/rows.h"

// What a network gives for some rows, in host memory.
typedef struct Scores {
    int64_t rows;
    int columns;
    float *values; // [rows][columns]
} Scores;

typedef struct MetricAccumulator MetricAccumulator;

enum { TASK_MAX_OUTPUTS = 2 };

typedef struct TaskKind {
    // The names of a row's outputs. One that is called "class" is a class's number.
    const char *outputs[TASK_MAX_OUTPUTS];
    int output_count;
    void (*predict)(const float *scores, double *outputs);
    void (*accumulate)(MetricAccumulator *accumulator, const Rows *rows, const Scores *scores);
    void (*complete_sums)(MetricAccumulator *accumulator);            // this rank's; may be NULL
    void (*finish)(MetricAccumulator *accumulator, Metrics *metrics); // collective
} TaskKind;

extern const TaskKind task_binary, task_multiclass;

const TaskKind *task_kind(const Task *task);

struct MetricAccumulator {
    const Platform *platform;
    const Task *task;
    MetricSums *sums;       // before `finish`, they become those of all ranks
    int64_t least, most;    // of a number that is equal for equal scores
    bool weighted, grouped; // the data has such a column
    void *rows;             // what a kind keeps of each
};

// It belongs to the current scope.
MetricAccumulator *accumulator_create(const Platform *platform, const Task *task);
// Adds this rank's rows, with their labels, weights and groups.
void accumulator_add(MetricAccumulator *accumulator, const Rows *rows, const Scores *scores);
// Collective, with the device idle. Every rank gets the same result.
Metrics accumulator_finish(MetricAccumulator *accumulator);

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
