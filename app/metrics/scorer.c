#include "app/metrics/metrics.h"

#include "app/metrics/auc.h"
#include "app/metrics/groups.h"
#include "app/metrics/ops/kernels.h"
#include "app/metrics/sums.h"
#include "app/metrics/weighted.h"
#include "runtime/base/fail.h"
#include "runtime/base/memory.h"

#include <omp.h>
#include <stdlib.h>

static const int64_t most_rows = UINT32_MAX;

// The extremes of a number that is equal for equal scores.
typedef struct ScoreRange {
    int64_t least, most;
} ScoreRange;

// With two classes it keeps every row. The device reads keys and classes where they lie, in host
// memory, since the tables may have left it no room for them.
struct Scorer {
    Platform *platform;
    int class_count, top_k;
    int threads;
    MetricSums *sums; // [threads]
    ScoreRange spread;
    bool weighted, grouped;
    int64_t count, capacity;
    Region *keys, *classes;
    float *weights;
    uint64_t *groups;
};

Scorer *scorer_create(Platform *platform, int classes, int top_k) {
    Scorer *scorer = NEW(Scorer, 1);
    *scorer = (Scorer){.platform = platform,
                       .class_count = classes,
                       .top_k = classes > 2 ? top_k : 0,
                       .threads = omp_get_max_threads()};
    scorer->sums = NEW(MetricSums, scorer->threads);
    scorer->spread = (ScoreRange){.least = INT64_MAX, .most = INT64_MIN};
    scorer->keys = region_reserve(platform->device, MEMORY_PINNED, most_rows * sizeof(uint32_t));
    scorer->classes = region_reserve(platform->device, MEMORY_PINNED, most_rows);
    return scorer;
}

static void check_row_count(int64_t count) {
    if (count > most_rows) {
        fail(EXIT_INPUT, "one evaluation takes at most %lld rows: score a part of the data",
             (long long)most_rows);
    }
}

static void make_room(Scorer *scorer, int64_t count) {
    if (count <= scorer->capacity) {
        return;
    }
    check_row_count(count);
    scorer->capacity = MIN(MAX(count + count / 32, 1 << 19), most_rows);
    size_t capacity = (size_t)scorer->capacity;
    Device *device = scorer->platform->device;
    if (!region_grow(device, scorer->keys, capacity * sizeof(uint32_t)) ||
        !region_grow(device, scorer->classes, capacity)) {
        fail(EXIT_ERROR, "out of host memory for the scores of %lld rows", (long long)count);
    }
    if (scorer->weighted) {
        scorer->weights = memory_resize(scorer->weights, capacity, sizeof(float));
    }
    if (scorer->grouped) {
        scorer->groups = memory_resize(scorer->groups, capacity, sizeof(uint64_t));
    }
}

static void add_binary(Scorer *scorer, const Rows *rows, const float *scores) {
    make_room(scorer, scorer->count + rows->count);
    uint32_t *keys = (uint32_t *)scorer->keys->base + scorer->count;
    uint8_t *classes = (uint8_t *)scorer->classes->base + scorer->count;
    int64_t least = scorer->spread.least, most = scorer->spread.most;
    REQUIRE(omp_get_max_threads() <= scorer->threads);
#pragma omp parallel for reduction(min : least) reduction(max : most) if (rows->count >= 2048)
    for (int64_t i = 0; i < rows->count; i++) {
        classes[i] = sums_add_binary(&scorer->sums[omp_get_thread_num()], scores[i], rows->label[i],
                                     rows->weight ? &rows->weight[i] : NULL);
        keys[i] = score_key(scores[i]);
        least = MIN(least, keys[i]);
        most = MAX(most, keys[i]);
    }
    scorer->spread = (ScoreRange){.least = least, .most = most};
    if (rows->weight) {
        memcpy(scorer->weights + scorer->count, rows->weight, (size_t)rows->count * sizeof(float));
    }
    if (rows->group) {
        memcpy(scorer->groups + scorer->count, rows->group, (size_t)rows->count * sizeof(uint64_t));
    }
    scorer->count += rows->count;
}

static void add_classes(Scorer *scorer, const Rows *rows, const ClassScore *scores) {
    for (int64_t i = 0; i < rows->count; i++) {
        sums_add_class(scorer->sums, &scores[i], scorer->top_k,
                       rows->weight ? &rows->weight[i] : NULL);
        int64_t result = (int64_t)scores[i].predicted << 32 | float_bits(scores[i].probability);
        scorer->spread.least = MIN(scorer->spread.least, result);
        scorer->spread.most = MAX(scorer->spread.most, result);
    }
}

void scorer_add(Scorer *scorer, const Rows *rows, const void *scores) {
    if (rows->count == 0) {
        return;
    }
    scorer->weighted = rows->weight != NULL;
    scorer->grouped = rows->group != NULL;
    if (scorer->class_count == 2) {
        add_binary(scorer, rows, scores);
    } else {
        add_classes(scorer, rows, scores);
    }
}

// The metrics that depend on the order of the scores.
static void measure_ranking(const Scorer *scorer, int64_t own_positives, Metrics *metrics) {
    Device *device = scorer->platform->device;
    ScoredRows rows = {.keys = (const uint32_t *)scorer->keys->base,
                       .classes = (const uint8_t *)scorer->classes->base,
                       .count = scorer->count};
    AucWork work = {0};
    Stream *stream = stream_create(device, false);
    device_drain(device);
    Auc auc = auc_measure(scorer->platform, stream, &work, rows, own_positives);
    auc_work_free(&work);
    metrics->auc = auc.value;
    metrics->auc_error = auc.error;
    metrics->curves->roc = auc.roc;
    if (metrics->grouped) {
        GroupAuc groups = groups_measure(scorer->platform->comm, rows, scorer->groups);
        metrics->groups = groups.groups;
        metrics->group_auc = groups.mean;
        metrics->group_auc_by_rows = groups.mean_by_rows;
    }
    if (metrics->weighted) {
        uint8_t rare_class = 2 * scorer->sums->positives <= metrics->rows;
        metrics->weighted_auc =
            weighted_auc_measure(scorer->platform->comm, rows, scorer->weights, rare_class);
    }
}

void scorer_free(Scorer *scorer) {
    memory_free(scorer->weights);
    memory_free(scorer->groups);
    memory_free(scorer->sums);
    memory_free(scorer);
}

Metrics scorer_finish(Scorer *scorer) {
    MetricSums *sums = scorer->sums;
    for (int thread = 1; thread < scorer->threads; thread++) {
        sums_merge(sums, &scorer->sums[thread]);
    }
    int64_t own_positives = sums->positives;
    sums_merge_ranks(scorer->platform->comm, sums);
    check_row_count(sums->rows);
    int64_t most[] = {scorer->spread.most, ~scorer->spread.least, scorer->weighted,
                      scorer->grouped};
    comm_all_reduce(scorer->platform->comm, most, COUNT_OF(most), TYPE_I64, REDUCE_MAX);

    Metrics metrics = metrics_undefined();
    metrics.rows = sums->rows;
    metrics.top_k = scorer->top_k;
    metrics.constant = sums->rows > 1 && most[0] == ~most[1];
    metrics.weighted = most[2];
    metrics.grouped = most[3];
    if (sums->rows > 0 && sums->not_numbers == 0) {
        sums_report(sums, &metrics);
        if (scorer->class_count == 2) {
            metrics.curves = NEW(Curves, 1);
            sums_report_binary(sums, &metrics);
            measure_ranking(scorer, own_positives, &metrics);
        }
    }
    scorer_free(scorer);
    return metrics;
}

// The measures of measure_ranking take turns. Every rank holds all rows of the rarer class.
ScorerFootprint scorer_footprint(const ScorerLoad *load) {
    if (load->classes > 2) {
        return (ScorerFootprint){0};
    }
    double own = load->rows / load->ranks;
    double rare = fmin(load->positives, load->rows - load->positives);
    double auc_device = AUC_DEVICE_BYTES * rare, auc_host = AUC_HOST_BYTES * rare;
    double key_and_class = 1.05 * (sizeof(uint32_t) + 1); // their regions grow ahead
    return (ScorerFootprint){
        .kept = own * (key_and_class +
                       (double)(load->weighted * sizeof(float) + load->grouped * sizeof(uint64_t))),
        .finishing = fmax(auc_host + load->on_host * auc_device,
                          fmax(load->grouped * own * GROUP_AUC_BYTES,
                               load->weighted * rare * WEIGHTED_AUC_BYTES)),
        .device = load->on_host ? 0 : auc_device};
}
