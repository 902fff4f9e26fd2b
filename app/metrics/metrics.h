// Metrics over all rows of all ranks.
#pragma once

#include "app/model/platform.h"
#include "data/rows.h"

typedef struct Curves Curves;

// A value is NaN where the data does not define it.
typedef struct Metrics {
    int64_t rows;
    double auc, auc_error, group_auc;
    double log_loss, normalized_entropy, calibration;
    double accuracy, top_k_accuracy;
    int top_k;
    bool constant;  // every row got the same score
    Curves *curves; // ROC and calibration, or NULL
    Names columns;
    double *unseen; // [columns.count]: the share of ids without a row; the caller fills both in
} Metrics;

typedef struct Scorer Scorer;

Scorer *scorer_create(Platform *platform, int classes, int top_k);

// Adds this rank's rows, with their labels, weights and groups. `scores` is in host memory: with
// two classes a float a row, the log-odds of class 1, and with more a ClassScore a row.
void scorer_add(Scorer *scorer, const Rows *rows, const void *scores);

// Collective, with the device idle. Frees the scorer. Every rank gets the same result.
Metrics scorer_finish(Scorer *scorer);

// Adds `"rows": 1, "auc": 0.5, ...`: an object's members without its braces.
void metrics_add_json(Text *text, const Metrics *metrics, bool with_curves);
void metrics_free(Metrics *metrics);
