#include "app/metrics/sums.h"

#include "app/metrics/total.h"

enum { CALIBRATION_POINTS = 20, WORDS = sizeof(MetricSums) / sizeof(int64_t) };

static const double bin_unit = 0x1p-30;

static void add_loss(MetricSums *sums, double loss, const float *weight) {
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
    add_loss(sums, (z > 0 ? z * (1.0 - label) : -z * label) + log1p(odds), weight);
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

void sums_add_class(MetricSums *sums, const ClassScore *score, int top_k, const float *weight) {
    sums->correct += score->label_rank == 0;
    sums->in_top_k += score->label_rank < top_k;
    add_loss(sums, score->loss, weight);
}

void sums_merge(MetricSums *sums, const MetricSums *other) {
    for (int word = 0; word < WORDS; word++) {
        ((int64_t *)sums)[word] += ((const int64_t *)other)[word];
    }
}

void sums_merge_ranks(const Comm *comm, MetricSums *sums) {
    comm_all_reduce(comm, sums, WORDS, TYPE_I64, REDUCE_SUM);
}

void sums_report(const MetricSums *sums, Metrics *metrics) {
    metrics->log_loss = exact_value(&sums->losses) / (double)sums->rows;
    metrics->accuracy = (double)sums->correct / (double)sums->rows;
    metrics->weighted_log_loss = exact_value(&sums->weighted_losses) / exact_value(&sums->weights);
    if (metrics->top_k) {
        metrics->top_k_accuracy = (double)sums->in_top_k / (double)sums->rows;
    }
}

// Joins neighbouring bins into points of about equally many rows.
static void trace_calibration(const MetricSums *sums, Curve *curve) {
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

void sums_report_binary(const MetricSums *sums, Metrics *metrics) {
    double labels = exact_value(&sums->labels), rate = labels / (double)sums->rows;
    if (rate > 0) {
        metrics->calibration = exact_value(&sums->predictions) / labels;
    }
    if (rate > 0 && rate < 1) {
        metrics->normalized_entropy =
            -metrics->log_loss / (rate * log(rate) + (1 - rate) * log1p(-rate));
    }
    trace_calibration(sums, &metrics->curves->calibration);
}
