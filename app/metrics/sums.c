#include "app/metrics/sums.h"

#include "app/metrics/total.h"

enum { CALIBRATION_POINTS = 20, WORDS = sizeof(MetricSums) / sizeof(int64_t) };

static const double bin_unit = 0x1p-30;

void sums_add_loss(MetricSums *sums, double loss, const float *weight) {
    sums->rows++;
    if (isnan(loss)) {
        sums->not_numbers++;
        return;
    }
    total_add(&sums->losses, loss);
    if (weight) {
        total_add(&sums->weights, *weight);
        total_add(&sums->weighted_losses, MIN(loss, FLT_MAX) * *weight);
    }
}

uint8_t sums_add_binary(MetricSums *sums, float log_odds, float label, const float *weight) {
    uint8_t positive = label >= 0.5F;
    double z = isinf(log_odds) ? copysignf(FLT_MAX, log_odds) : log_odds, odds = exp(-fabs(z));
    sums->positives += positive;
    sums->correct += (z > 0) == positive;
    sums_add_loss(sums, (z > 0 ? z * (1.0 - label) : -z * label) + log1p(odds), weight);
    if (!isnan(z)) {
        double prediction = (z > 0 ? 1 : odds) / (1 + odds);
        total_add(&sums->predictions, prediction);
        total_add(&sums->labels, label);
        double place = z * BINS_PER_UNIT + CALIBRATION_BINS / 2.0;
        CalibrationBin *bin = &sums->bins[(int)MAX(0, MIN(place, CALIBRATION_BINS - 1))];
        bin->rows++;
        bin->predictions += (int64_t)(prediction / bin_unit);
        bin->labels += (int64_t)(label / bin_unit);
    }
    return positive;
}

void sums_merge(MetricSums *sums, const MetricSums *other) {
    for (int word = 0; word < WORDS; word++) {
        ((int64_t *)sums)[word] += ((const int64_t *)other)[word];
    }
}

// Joins neighbouring bins into points of about equally many rows.
void sums_trace_calibration(const MetricSums *sums, Curve *curve) {
    CalibrationBin point = {0};
    int64_t before = 0;
    for (int b = 0; b < CALIBRATION_BINS; b++) {
        point.rows += sums->bins[b].rows;
        point.predictions += sums->bins[b].predictions;
        point.labels += sums->bins[b].labels;
        if ((before + point.rows) * CALIBRATION_POINTS / sums->rows >
            before * CALIBRATION_POINTS / sums->rows) {
            double unit = bin_unit / (double)point.rows;
            curve_add(curve, (double)point.predictions * unit, (double)point.labels * unit);
            before += point.rows;
            point = (CalibrationBin){0};
        }
    }
}
