#include "app/metrics/sums.h"

enum { CALIBRATION_POINTS = 20 };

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
            double unit = CALIBRATION_UNIT / (double)point.rows;
            curve_add(curve, (double)point.predictions * unit, (double)point.labels * unit);
            before += point.rows;
            point = (CalibrationBin){0};
        }
    }
}
