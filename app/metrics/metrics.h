// Metrics over all rows of all ranks, with the same bits on any number of ranks and threads.
//
// Each row counts once, but for the metrics named `weighted`. Where a metric needs a class, a label
// of 0.5 or more is class 1.
#pragma once

#include "app/metrics/curves.h"

enum { MOST_METRICS = 16 };

// A value is NaN where the data does not define it, and all are if a score is NaN.
typedef struct Metric {
    const char *name;
    double value;
} Metric;

typedef struct Metrics {
    Metric items[MOST_METRICS];
    int count;
    bool constant;     // every row got the same score
    Curve roc;         // true against false positive rate
    Curve calibration; // mean label against mean prediction
} Metrics;

void metrics_add(Metrics *metrics, const char *name, double value);
Json *metrics_json(const Metrics *metrics);

// What follows takes metrics as JSON. Those of a config with `tasks` have a map of that name, with
// each task's own.

enum { METRICS_DEPTH = 3 }; // to which json_merge copies them whole

Json *metrics_without_curves(Json *metrics); // a copy

// A task's own, or with a `task` of NULL all.
Json *metrics_of_task(Json *metrics, const char *task);

// One task's metric `name`, signed so that higher is better; NaN if it is not defined.
double metrics_score(const Json *metrics, const char *name);

// Adds "AUC 0.81234, log loss 0.45678, ...", for each task behind its name.
void metrics_add_headline(Text *text, Json *metrics);

// Adds "  AUC 0.8123" or "  RMSE 0.9012", for each task behind its name.
void metrics_add_glance(Text *text, Json *metrics);
