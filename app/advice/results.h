// Warns of what an expert would notice in a run's metrics. It changes nothing.
#pragma once

#include "app/config/config.h"

// One task's evaluations so far. {0} has had none.
typedef struct LossTrend {
    int64_t evaluations;
    double least, peak; // the lowest loss, and the highest since
    int64_t least_step;
    int rises; // new peaks since then
    double best_auc;
    int64_t since_best_auc; // evaluations
    bool noticed;
} LossTrend;

// Takes an evaluation into each task's trend, and says, once for a task and only if `warn`, that
// its loss keeps rising.
void advise_on_trends(const Config *config, LossTrend *trends, int64_t step, Json *metrics,
                      bool warn);

typedef struct RunResult {
    int64_t steps, epoch_steps;
    const char *split;  // "validation" or "test"
    Json *final, *best; // metrics on it
    bool ended_by_patience;
} RunResult;

// Tasks whose AUC is no better than chance.
void advise_on_result(const Config *config, const RunResult *result);
