// The metrics that are sums over rows.
#pragma once

#include "app/metrics/curves.h"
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

// `weight` is NULL for data without weights. The second returns the row's class.
void sums_add_loss(MetricSums *sums, double loss, const float *weight);
uint8_t sums_add_binary(MetricSums *sums, float log_odds, float label, const float *weight);

void sums_merge(MetricSums *sums, const MetricSums *other);

// The mean of a sum over the rows: NaN without rows, or if a score was NaN.
static inline double sums_mean(const MetricSums *sums, double sum) {
    return sums->not_numbers ? NAN : sum / (double)sums->rows;
}

void sums_trace_calibration(const MetricSums *sums, Curve *curve);
