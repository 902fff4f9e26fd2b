// An amount. A row's score is the value itself.
#include "app/metrics/ops/kernels.h"
#include "app/metrics/wide_sum.h"
#include "app/task/task.h"

typedef struct ErrorSums {
    WideSum squares, sizes, weights, weighted_squares, weighted_sizes;
} ErrorSums;

static void predict(const float *scores, double *outputs) {
    outputs[0] = scores[0];
}

static ErrorSums *sums_of(MetricAccumulator *accumulator) {
    return accumulator->rows = accumulator->rows ? accumulator->rows : NEW(ErrorSums, 1);
}

static void accumulate(MetricAccumulator *accumulator, const Rows *rows, const Scores *scores) {
    ErrorSums *errors = sums_of(accumulator);
    accumulator->sums->rows += rows->count;
    for (int64_t i = 0; i < rows->count; i++) {
        double error = fabs((double)scores->values[i] - rows->labels[i]);
        accumulator->least = MIN(accumulator->least, score_key(scores->values[i]));
        accumulator->most = MAX(accumulator->most, score_key(scores->values[i]));
        if (!isfinite(error)) {
            accumulator->sums->not_numbers++;
            continue;
        }
        wide_sum_add(&errors->squares, error * error);
        wide_sum_add(&errors->sizes, error);
        if (rows->weight) {
            wide_sum_add(&errors->weights, rows->weight[i]);
            wide_sum_add(&errors->weighted_squares, error * error * rows->weight[i]);
            wide_sum_add(&errors->weighted_sizes, error * rows->weight[i]);
        }
    }
}

static void finish(MetricAccumulator *accumulator, Metrics *metrics) {
    const MetricSums *sums = accumulator->sums;
    ErrorSums *errors = sums_of(accumulator);
    comm_all_reduce(accumulator->platform->comm, errors, sizeof *errors / sizeof(int64_t), TYPE_I64,
                    REDUCE_SUM);
    metrics_add(metrics, "rmse", sqrt(sums_mean(sums, wide_sum_value(&errors->squares))));
    metrics_add(metrics, "mae", sums_mean(sums, wide_sum_value(&errors->sizes)));
    if (accumulator->weighted) {
        double weight = sums->not_numbers ? NAN : wide_sum_value(&errors->weights);
        metrics_add(metrics, "weighted_rmse",
                    sqrt(wide_sum_value(&errors->weighted_squares) / weight));
        metrics_add(metrics, "weighted_mae", wide_sum_value(&errors->weighted_sizes) / weight);
    }
}

static void forget(MetricAccumulator *accumulator) {
    *sums_of(accumulator) = (ErrorSums){0};
}

const TaskKind task_regression = {.outputs = {"value"},
                                  .output_count = 1,
                                  .main_metric = "rmse",
                                  .predict = predict,
                                  .accumulate = accumulate,
                                  .finish = finish,
                                  .forget = forget};
