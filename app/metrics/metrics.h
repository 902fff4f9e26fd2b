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
    bool constant;        // every row got the same score
    Curve roc;            // true against false positive rate
    Curve calibration;    // mean label against mean prediction
    const Names *columns; // of ids, or NULL
    const double *unseen; // for each, the share of ids without a row
} Metrics;

void metrics_add(Metrics *metrics, const char *name, double value);
Json *metrics_json(const Metrics *metrics);

Json *metrics_without_curves(Json *metrics); // a copy

// Of metrics as JSON: the one named `by`, signed so that higher is better. "auto" is `auc`, and the
// log loss stands in for one that is not defined.
double metrics_score(const Json *metrics, const char *by);

// Adds "AUC 0.81234, log loss 0.45678, ...".
void metrics_add_headline(Text *text, const Json *metrics);
