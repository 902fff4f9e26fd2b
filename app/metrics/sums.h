// What comes of the sums over rows.
#pragma once

#include "app/metrics/curves.h"
#include "app/metrics/ops/row_sums.h"

// The mean of a sum over the rows: NaN without rows, or if a score was NaN.
static inline double sums_mean(const MetricSums *sums, double sum) {
    return sums->not_numbers ? NAN : sum / (double)sums->rows;
}

void sums_trace_calibration(const MetricSums *sums, Curve *curve);
