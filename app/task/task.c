#include "app/task/task.h"

const TaskKind *task_kind(const Task *task) {
    static const TaskKind next_item; // its items are ranked instead
    return task->loss == LOSS_NEXT_ITEM ? &next_item
           : task->loss == LOSS_MSE     ? &task_regression
           : task->classes > 2          ? &task_multiclass
                                        : &task_binary;
}

Names task_output_names(const Task *task) {
    const TaskKind *kind = task_kind(task);
    Names names = {0};
    for (int i = 0; i < kind->output_count; i++) {
        *APPEND(names.items, names.count) = task->name
                                                ? text_format("%s_%s", task->name, kind->outputs[i])
                                                : text_copy(kind->outputs[i]);
    }
    return names;
}

void scores_add_offset(const Scores *scores, const Task *tasks) {
    for (int64_t row = 0; tasks->logit_offset != 0 && row < scores->rows; row++) {
        scores->values[row] += (float)tasks->logit_offset;
    }
}

void scores_fail_at(const char *place) {
    fail(EXIT_DIVERGED, "%s: the score is not a number; the model's sums overflow", place);
}

MetricAccumulator *accumulator_create(const Platform *platform, const Task *task) {
    MetricAccumulator accumulator = {.platform = platform,
                                     .task = task,
                                     .sums = NEW(MetricSums, 1),
                                     .least = INT64_MAX,
                                     .most = INT64_MIN};
    return memory_copy(&accumulator, sizeof accumulator);
}

static Scores pick_labelled(MetricAccumulator *accumulator, const Rows *rows, int label_count,
                            const Scores *scores) {
    Rows *picked = &accumulator->labelled;
    size_t bytes = (size_t)scores->columns * sizeof(float);
    rows_restart(picked,
                 &(Schema){.label_count = 1,
                           .has_weight = accumulator->weighted,
                           .has_group = accumulator->grouped},
                 rows->count);
    float *values = accumulator->labelled_scores =
        memory_resize(accumulator->labelled_scores, (size_t)picked->capacity, bytes);
    for (int64_t row = 0; row < rows->count; row++) {
        int64_t at = picked->count;
        picked->labels[at] = rows->labels[row * label_count + accumulator->task->label];
        memcpy(values + at * scores->columns, scores->values + row * scores->columns, bytes);
        if (rows->weight) {
            picked->weight[at] = rows->weight[row];
        }
        if (rows->group) {
            picked->group[at] = rows->group[row];
        }
        picked->count += !isnan(picked->labels[at]);
    }
    return (Scores){.rows = picked->count, .columns = scores->columns, .values = values};
}

void accumulator_add(MetricAccumulator *accumulator, const Rows *rows, int label_count,
                     const Scores *scores) {
    if (rows->count == 0) {
        return;
    }
    accumulator->weighted = rows->weight != NULL;
    accumulator->grouped = rows->group != NULL;
    Scores own = *scores;
    if (accumulator->task->name) {
        own = pick_labelled(accumulator, rows, label_count, scores);
        rows = &accumulator->labelled;
    }
    if (rows->count > 0) {
        task_kind(accumulator->task)->accumulate(accumulator, rows, &own);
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
    return metrics;
}

void accumulator_restart(MetricAccumulator *accumulator) {
    const TaskKind *kind = task_kind(accumulator->task);
    *accumulator->sums = (MetricSums){0};
    accumulator->least = INT64_MAX;
    accumulator->most = INT64_MIN;
    if (kind->forget) {
        kind->forget(accumulator);
    }
}

void accumulator_add_weighted_loss(const MetricAccumulator *accumulator, Metrics *metrics) {
    const MetricSums *sums = accumulator->sums;
    double loss = exact_value(&sums->weighted_losses) / exact_value(&sums->weights);
    metrics_add(metrics, "weighted_log_loss", sums->not_numbers ? NAN : loss);
}
