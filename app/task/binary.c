// Two classes. A row's score is the log-odds of class 1.
#include "app/metrics/auc.h"
#include "app/metrics/groups.h"
#include "app/metrics/ops/kernels.h"
#include "app/metrics/weighted.h"
#include "app/task/task.h"
#include "runtime/base/pages.h"

static const int64_t most_rows = UINT32_MAX;

enum { SUMMED_AT_A_TIME = 1 << 18 };

// The device reads keys and classes where they lie, in host memory, since the tables may have left
// it no room for them.
typedef struct KeptRows {
    Device *device;
    int64_t count, capacity, positives;
    Region *keys, *classes;
    float *weights;
    uint64_t *groups;
    // The device also takes the sums, so that the host's cores are left to the reader.
    Stream *stream;
    float (*waiting)[SUMMED_AT_A_TIME]; // scores, labels and weights
    SumBinaryArgs summing;              // of those
} KeptRows;

static void predict(const float *scores, double *outputs) {
    outputs[0] = 1 / (1 + exp(-(double)scores[0]));
}

static void check_row_count(int64_t count) {
    if (count > most_rows) {
        fail(EXIT_INPUT, "one evaluation takes at most %lld rows: score a part of the data",
             (long long)most_rows);
    }
}

static KeptRows *make_room(MetricAccumulator *accumulator, int64_t more) {
    KeptRows *kept = accumulator->rows;
    if (!kept) {
        kept = accumulator->rows = NEW(KeptRows, 1);
        kept->device = device_share(accumulator->platform->device);
        kept->keys = region_reserve(kept->device, MEMORY_PINNED, most_rows * sizeof(uint32_t));
        kept->classes = region_reserve(kept->device, MEMORY_PINNED, most_rows);
        kept->stream = stream_create_without_scratch(kept->device, true);
        kept->waiting =
            device_alloc(kept->device, MEMORY_PINNED, 3 * sizeof *kept->waiting, "scores");
        kept->summing = (SumBinaryArgs){
            .log_odds = kept->waiting[0],
            .labels = kept->waiting[1],
            .weights = accumulator->weighted ? kept->waiting[2] : NULL,
            .sums = device_alloc(kept->device, MEMORY_DEVICE, sizeof(MetricSums), "the metrics")};
    }
    int64_t count = kept->count + more;
    if (count > kept->capacity) {
        check_row_count(count);
        kept->capacity = MIN(MAX(count + count / 32, 1 << 19), most_rows);
        size_t capacity = (size_t)kept->capacity;
        if (!region_grow(kept->device, kept->keys, capacity * sizeof(uint32_t)) ||
            !region_grow(kept->device, kept->classes, capacity)) {
            fail(EXIT_ERROR, "out of host memory for the scores of %lld rows", (long long)count);
        }
        kept->weights =
            memory_resize(kept->weights, accumulator->weighted * capacity, sizeof(float));
        kept->groups =
            memory_resize(kept->groups, accumulator->grouped * capacity, sizeof(uint64_t));
    }
    return kept;
}

static void sum_waiting(const MetricAccumulator *accumulator, KeptRows *kept) {
    accumulator->platform->backend->metrics->sum_binary(kept->stream, &kept->summing);
    stream_sync(kept->stream);
    kept->summing.count = 0;
}

static void add_waiting(const MetricAccumulator *accumulator, KeptRows *kept, const Rows *rows,
                        const Scores *scores) {
    const float *arrays[] = {scores->values, rows->labels, rows->weight};
    for (int64_t first = 0, count; first < rows->count; first += count) {
        count = MIN(rows->count - first, SUMMED_AT_A_TIME - kept->summing.count);
        for (int i = 0; i < COUNT_OF(arrays) && arrays[i]; i++) {
            memcpy(kept->waiting[i] + kept->summing.count, arrays[i] + first,
                   (size_t)count * sizeof(float));
        }
        kept->summing.count += (int)count;
        if (kept->summing.count == SUMMED_AT_A_TIME) {
            sum_waiting(accumulator, kept);
        }
    }
}

static void complete_sums(MetricAccumulator *accumulator) {
    KeptRows *kept = make_room(accumulator, 0);
    sum_waiting(accumulator, kept);
    device_download(kept->device, accumulator->sums, kept->summing.sums, sizeof(MetricSums));
}

static void accumulate(MetricAccumulator *accumulator, const Rows *rows, const Scores *scores) {
    KeptRows *kept = make_room(accumulator, rows->count);
    uint32_t *keys = (uint32_t *)kept->keys->base + kept->count;
    uint8_t *classes = (uint8_t *)kept->classes->base + kept->count;
    int64_t least = accumulator->least, most = accumulator->most, positives = 0;
    add_waiting(accumulator, kept, rows, scores);
    for (int64_t i = 0; i < rows->count; i++) {
        classes[i] = label_is_positive(rows->labels[i]);
        keys[i] = score_key(scores->values[i]);
        least = MIN(least, keys[i]);
        most = MAX(most, keys[i]);
        positives += classes[i];
    }
    accumulator->least = least;
    accumulator->most = most;
    if (rows->weight) {
        memcpy(kept->weights + kept->count, rows->weight, (size_t)rows->count * sizeof(float));
    }
    if (rows->group) {
        memcpy(kept->groups + kept->count, rows->group, (size_t)rows->count * sizeof(uint64_t));
    }
    kept->count += rows->count;
    kept->positives += positives;
}

static Auc measure_auc(const Platform *platform, ScoredRows rows, int64_t positives) {
    Device *device = device_share(platform->device);
    Stream *stream = stream_create(device, false);
    device_drain(device);
    Auc auc = auc_measure(platform, stream, &(AucWork){0}, rows, positives);
    device_close(device);
    return auc;
}

static void finish(MetricAccumulator *accumulator, Metrics *metrics) {
    const Comm *comm = accumulator->platform->comm;
    const MetricSums *sums = accumulator->sums;
    const KeptRows *kept = make_room(accumulator, 0);
    ScoredRows rows = {.keys = (const uint32_t *)kept->keys->base,
                       .classes = (const uint8_t *)kept->classes->base,
                       .count = kept->count};
    check_row_count(sums->rows);
    double loss = sums_mean(sums, exact_value(&sums->losses));
    double labels = exact_value(&sums->labels), rate = sums_mean(sums, labels);
    bool defined = !isnan(rate);
    Auc auc = defined ? measure_auc(accumulator->platform, rows, kept->positives)
                      : (Auc){.value = NAN, .error = NAN};
    metrics->roc = auc.roc;
    if (defined) {
        sums_trace_calibration(sums, &metrics->calibration);
    }
    metrics_add(metrics, "auc", auc.value);
    metrics_add(metrics, "auc_standard_error", auc.error);
    metrics_add(metrics, "log_loss", loss);
    metrics_add(metrics, "accuracy", sums_mean(sums, (double)sums->correct));
    metrics_add(metrics, "normalized_entropy",
                rate > 0 && rate < 1 ? -loss / (rate * log(rate) + (1 - rate) * log1p(-rate))
                                     : NAN);
    metrics_add(metrics, "calibration", rate > 0 ? exact_value(&sums->predictions) / labels : NAN);
    if (accumulator->grouped) {
        GroupAuc groups = defined ? groups_measure(comm, rows, kept->groups)
                                  : (GroupAuc){.mean = NAN, .mean_by_rows = NAN};
        metrics_add(metrics, "groups", (double)groups.groups);
        metrics_add(metrics, "group_auc", groups.mean);
        metrics_add(metrics, "group_auc_by_rows", groups.mean_by_rows);
    }
    if (accumulator->weighted) {
        uint8_t rare_class = 2 * sums->positives <= sums->rows;
        metrics_add(metrics, "weighted_auc",
                    defined ? weighted_auc_measure(comm, rows, kept->weights, rare_class) : NAN);
        accumulator_add_weighted_loss(accumulator, metrics);
    }
}

static void forget(MetricAccumulator *accumulator) {
    KeptRows *kept = make_room(accumulator, 0);
    kept->count = kept->positives = 0;
    stream_fill(kept->stream, kept->summing.sums, 0, sizeof(MetricSums));
}

const TaskKind task_binary = {.outputs = {"probability"},
                              .output_count = 1,
                              .main_metric = "auc",
                              .predict = predict,
                              .accumulate = accumulate,
                              .complete_sums = complete_sums,
                              .finish = finish,
                              .forget = forget};

// The three AUCs take turns. Every rank holds all rows of the rarer class.
EvaluationFootprint task_binary_footprint(const EvaluationLoad *load) {
    double own = load->rows / load->ranks;
    double rare = fmin(load->positives, load->rows - load->positives);
    double auc_device = AUC_DEVICE_BYTES * rare, auc_host = AUC_HOST_BYTES * rare;
    double key_and_class = 1.05 * (sizeof(uint32_t) + 1); // their regions grow ahead
    return (EvaluationFootprint){
        .kept = sizeof(float[3][SUMMED_AT_A_TIME]) + HUGE_PAGE_BYTES +
                own * (key_and_class +
                       (double)(load->weighted * sizeof(float) + load->grouped * sizeof(uint64_t))),
        .finishing = fmax(auc_host + load->on_host * auc_device,
                          fmax(load->grouped * own * GROUP_AUC_BYTES,
                               load->weighted * rare * WEIGHTED_AUC_BYTES)),
        .device = load->on_host ? 0 : auc_device};
}
