// Metrics over all rows of all ranks, with the same bits on any number of ranks and threads.
//
// Each row counts once, but for the metrics named `weighted`. Where a metric needs a class, a label
// of 0.5 or more is class 1.
#pragma once

#include "app/metrics/curves.h"
#include "app/platform/platform.h"
#include "data/rows/rows.h"

// A value is NaN where the data does not define it, and all are if a score is NaN.
typedef struct Metrics {
    int64_t rows;
    double auc, auc_error, group_auc;
    double log_loss, normalized_entropy, calibration;
    double accuracy, top_k_accuracy;
    int top_k;              // 0 with two classes
    bool grouped, weighted; // the data has such a column
    int64_t groups;         // with both classes
    double group_auc_by_rows, weighted_auc, weighted_log_loss;
    bool constant;  // every row got the same score
    Curves *curves; // ROC and calibration, or NULL
    Names columns;
    double *unseen; // [columns.count]: the share of ids without a row; the caller fills both in
} Metrics;

// The metrics of no rows.
Metrics metrics_undefined(void);

typedef struct Scorer Scorer;

Scorer *scorer_create(Platform *platform, int classes, int top_k);

// Adds this rank's rows, with their labels, weights and groups. `scores` is in host memory: with
// two classes a float a row, the log-odds of class 1, and with more a ClassScore a row.
void scorer_add(Scorer *scorer, const Rows *rows, const void *scores);

// Collective, with the device idle. Frees the scorer. Every rank gets the same result.
Metrics scorer_finish(Scorer *scorer);
void scorer_free(Scorer *scorer); // in its place

typedef struct ScorerLoad {
    double rows, positives; // of all ranks
    int ranks, classes;
    bool grouped, weighted;
    bool on_host; // the device is the CPU
} ScorerLoad;

// Bytes of one rank.
typedef struct ScorerFootprint {
    double kept;      // on the host, from scorer_add on
    double finishing; // more there, in scorer_finish
    double device;    // on a GPU, in scorer_finish
} ScorerFootprint;

ScorerFootprint scorer_footprint(const ScorerLoad *load);

// Adds `"rows": 1, "auc": 0.5, ...`: an object's members without its braces.
void metrics_add_json(Text *text, const Metrics *metrics, bool with_curves);
void metrics_free(Metrics *metrics);
