#include "app/task/task.h"

const TaskKind *task_kind(const Task *task) {
    return task->classes > 2 ? &task_multiclass : &task_binary;
}

MetricAccumulator *accumulator_create(const Platform *platform, const Task *task) {
    MetricAccumulator accumulator = {.platform = platform,
                                     .task = task,
                                     .sums = NEW(MetricSums, 1),
                                     .least = INT64_MAX,
                                     .most = INT64_MIN};
    return memory_copy(&accumulator, sizeof accumulator);
}

void accumulator_add(MetricAccumulator *accumulator, const Rows *rows, const Scores *scores) {
    if (rows->count > 0) {
        accumulator->weighted = rows->weight != NULL;
        accumulator->grouped = rows->group != NULL;
        task_kind(accumulator->task)->accumulate(accumulator, rows, scores);
    }
}

Metrics accumulator_finish(MetricAccumulator *accumulator) {
    const Comm *comm = accumulator->platform->comm;
    MetricSums *sums = accumulator->sums;
    const TaskKind *kind = task_kind(accumulator->task);
    if (kind->complete_sums) {
        kind->complete_sums(accumulator);
    }
    comm_all_reduce(comm, sums, SUMS_WORDS, TYPE_I64, REDUCE_SUM);
    int64_t most[] = {accumulator->most, ~accumulator->least, accumulator->weighted,
                      accumulator->grouped};
    comm_all_reduce(comm, most, COUNT_OF(most), TYPE_I64, REDUCE_MAX);
    accumulator->weighted = most[2];
    accumulator->grouped = most[3];
    Metrics metrics = {.constant = sums->rows > 1 && most[0] == ~most[1]};
    metrics_add(&metrics, "rows", (double)sums->rows);
    kind->finish(accumulator, &metrics);
    if (accumulator->weighted) {
        double loss = exact_value(&sums->weighted_losses) / exact_value(&sums->weights);
        metrics_add(&metrics, "weighted_log_loss", sums->not_numbers ? NAN : loss);
    }
    return metrics;
}
