// The metrics that are sums over rows.
#pragma once

#include "app/metrics/metrics.h"
#include "runtime/base/exact.h"

// Rows by their log-odds, in steps of 1/16 from -12 to 12, for the calibration curve.
enum { CALIBRATION_BINS = 384, BINS_PER_UNIT = 16 };

typedef struct CalibrationBin {
    int64_t rows, predictions, labels; // the last two in units of 2^-30
} CalibrationBin;

// Nothing but integers, so sums of threads and of ranks add up word by word. {0} is empty.
typedef struct MetricSums {
    int64_t rows, positives, correct, in_top_k, not_numbers;
    ExactSum losses, predictions, labels, weights, weighted_losses;
    CalibrationBin bins[CALIBRATION_BINS];
} MetricSums;

// `weight` is NULL for data without weights. Returns the row's class.
uint8_t sums_add_binary(MetricSums *sums, float log_odds, float label, const float *weight);
void sums_add_class(MetricSums *sums, const ClassScore *score, int top_k, const float *weight);

// Adds `other` to `sums`; the second does so with those of all other ranks, and is collective.
void sums_merge(MetricSums *sums, const MetricSums *other);
void sums_merge_ranks(const Comm *comm, MetricSums *sums);

// Fills in what any number of classes has, and what two have besides.
void sums_report(const MetricSums *sums, Metrics *metrics);
void sums_report_binary(const MetricSums *sums, Metrics *metrics);
