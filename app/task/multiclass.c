// More than two classes. The network has compared each row's scores with its label already.
#include "app/task/task.h"

static void predict(const float *scores, double *outputs) {
    outputs[0] = scores[SCORE_CLASS];
    outputs[1] = scores[SCORE_PROBABILITY];
}

static void accumulate(MetricAccumulator *accumulator, const Rows *rows, const Scores *scores) {
    MetricSums *sums = accumulator->sums;
    for (int64_t i = 0; i < rows->count; i++) {
        const float *score = scores->values + i * scores->columns;
        sums->correct += score[SCORE_LABEL_RANK] == 0;
        sums->in_top_k += score[SCORE_LABEL_RANK] < (float)accumulator->task->top_k;
        sums_add_loss(sums, score[SCORE_LOSS], rows->weight ? &rows->weight[i] : NULL);
        int64_t result =
            (int64_t)float_bits(score[SCORE_CLASS]) << 31 | float_bits(score[SCORE_PROBABILITY]);
        accumulator->least = MIN(accumulator->least, result);
        accumulator->most = MAX(accumulator->most, result);
    }
}

// The metrics of two classes are listed too, as not defined.
static void finish(MetricAccumulator *accumulator, Metrics *metrics) {
    const MetricSums *sums = accumulator->sums;
    metrics_add(metrics, "auc", NAN);
    metrics_add(metrics, "auc_standard_error", NAN);
    metrics_add(metrics, "log_loss", sums_mean(sums, exact_value(&sums->losses)));
    metrics_add(metrics, "accuracy", sums_mean(sums, (double)sums->correct));
    metrics_add(metrics, "top_k", accumulator->task->top_k);
    metrics_add(metrics, "top_k_accuracy", sums_mean(sums, (double)sums->in_top_k));
    if (accumulator->grouped) {
        metrics_add(metrics, "groups", 0);
        metrics_add(metrics, "group_auc", NAN);
        metrics_add(metrics, "group_auc_by_rows", NAN);
    }
    if (accumulator->weighted) {
        metrics_add(metrics, "weighted_auc", NAN);
        accumulator_add_weighted_loss(accumulator, metrics);
    }
}

const TaskKind task_multiclass = {.outputs = {"class", "probability"},
                                  .output_count = 2,
                                  .main_metric = "log_loss",
                                  .predict = predict,
                                  .accumulate = accumulate,
                                  .finish = finish};
