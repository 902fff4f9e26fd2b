// The metrics that are sums over rows, and what a row adds to them, for every device.
#pragma once

#include "app/metrics/ops/total.h"

#define CALIBRATION_UNIT 0x1p-30

// Rows by their log-odds, in steps of 1/16 from -12 to 12, for the calibration curve.
enum { CALIBRATION_BINS = 384, BINS_PER_UNIT = 16 };

typedef struct CalibrationBin {
    int64_t rows, predictions, labels; // the last two in units of CALIBRATION_UNIT
} CalibrationBin;

// Nothing but integers, so sums of threads and of ranks add up word by word. {0} is empty.
typedef struct MetricSums {
    int64_t rows, positives, correct, in_top_k, not_numbers;
    ExactSum losses, predictions, labels, weights, weighted_losses;
    CalibrationBin bins[CALIBRATION_BINS];
} MetricSums;

enum { SUMS_WORDS = sizeof(MetricSums) / sizeof(int64_t) };

PORTABLE bool label_is_positive(float label) {
    return label >= 0.5F;
}

// `weight` is NULL for data without weights.
PORTABLE void sums_add_loss(MetricSums *sums, double loss, const float *weight) {
    word_add(&sums->rows, 1);
    if (isnan(loss)) {
        word_add(&sums->not_numbers, 1);
        return;
    }
    total_add(&sums->losses, loss);
    if (weight) {
        total_add(&sums->weights, *weight);
        total_add(&sums->weighted_losses, MIN(loss, FLT_MAX) * *weight);
    }
}

PORTABLE void sums_add_binary(MetricSums *sums, float log_odds, float label, const float *weight) {
    bool positive = label_is_positive(label);
    double z = isinf(log_odds) ? copysignf(FLT_MAX, log_odds) : log_odds, odds = exp(-fabs(z));
    word_add(&sums->positives, positive);
    word_add(&sums->correct, (z > 0) == positive);
    sums_add_loss(sums, (z > 0 ? z * (1.0 - label) : -z * label) + log1p(odds), weight);
    if (!isnan(z)) {
        double prediction = (z > 0 ? 1 : odds) / (1 + odds);
        total_add(&sums->predictions, prediction);
        total_add(&sums->labels, label);
        double place = z * BINS_PER_UNIT + CALIBRATION_BINS / 2.0;
        CalibrationBin *bin = &sums->bins[(int)MAX(0, MIN(place, CALIBRATION_BINS - 1))];
        word_add(&bin->rows, 1);
        word_add(&bin->predictions, (int64_t)(prediction / CALIBRATION_UNIT));
        word_add(&bin->labels, (int64_t)(label / CALIBRATION_UNIT));
    }
}
