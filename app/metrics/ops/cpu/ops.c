#include "app/metrics/ops/kernels.h"
#include "app/metrics/ops/sort.h"

enum { BLOCK = 2048, AHEAD = 16, PARALLEL_ROWS = 1 << 15 };

static void sum_binary(UNUSED Stream *stream, const SumBinaryArgs *args) {
#pragma omp parallel if (args->count > BLOCK)
    {
        MetricSums own = {0};
#pragma omp for nowait
        for (int row = 0; row < args->count; row++) {
            sum_binary_row(args, &own, row);
        }
        for (int word = 0; word < SUMS_WORDS; word++) {
            atomic_add64((int64_t *)args->sums + word, ((const int64_t *)&own)[word]);
        }
    }
}

// Copies the keys of one class from the block of rows that begins at `first`, and counts them.
static int select_block(const ScoredRows *rows, uint8_t class_index, int64_t first,
                        uint32_t *keys) {
    int found = 0;
    for (int64_t i = first, end = MIN(first + BLOCK, rows->count); i < end; i++) {
        keys[found] = rows->keys[i];
        found += rows->classes[i] == class_index;
    }
    return found;
}

static void select_class(UNUSED Stream *stream, const SelectClassArgs *args) {
    *args->found = 0;
#pragma omp parallel for if (args->rows.count > PARALLEL_ROWS)
    for (int64_t first = 0; first < args->rows.count; first += BLOCK) {
        uint32_t keys[BLOCK];
        int found = select_block(&args->rows, args->class_index, first, keys);
        memcpy(args->keys + atomic_add32(args->found, found), keys, (size_t)found * sizeof *keys);
    }
}

static void sort_keys(UNUSED Stream *stream, const SortKeysArgs *args) {
    radix_sort(args->keys, args->spare, args->count, sizeof(uint32_t), 0, sizeof(uint32_t));
}

static void index_keys(UNUSED Stream *stream, const SortedIndex *index) {
#pragma omp parallel for if (index->count > PARALLEL_ROWS)
    for (int64_t bucket = 0; bucket <= index->count; bucket++) {
        index_keys_item(index, bucket);
    }
}

// Each of a row's three lookups misses the cache, so each has a loop that fetches ahead.
static void tally_block(const TallyArgs *args, Buckets buckets, int64_t first) {
    const SortedIndex index = args->index;
    uint32_t keys[BLOCK], places[BLOCK];
    int count = select_block(&args->rows, args->class_index, first, keys);
    for (int i = 0; i < count; i++) {
        places[i] = (uint32_t)bucket_of(buckets, keys[i]);
        __builtin_prefetch(&index.starts[places[i]]);
    }
    for (int i = 0; i < count; i++) {
        __builtin_prefetch(&index.keys[index.starts[places[MIN(i + AHEAD, count - 1)]]]);
        places[i] = tally_of(&index, (int32_t)places[i], keys[i]);
        __builtin_prefetch(&args->tallies[places[i]], 1);
    }
    for (int i = 0, run = 1; i < count; i++, run++) {
        if (i + 1 == count || places[i + 1] != places[i]) {
            atomic_add32((int32_t *)&args->tallies[places[i]], run);
            run = 0;
        }
    }
}

static void tally(UNUSED Stream *stream, const TallyArgs *args) {
    Buckets buckets = index_buckets(&args->index);
#pragma omp parallel for if (args->rows.count > PARALLEL_ROWS)
    for (int64_t first = 0; first < args->rows.count; first += BLOCK) {
        tally_block(args, buckets, first);
    }
}

const MetricsOps metrics_cpu_ops = {METRICS_OPS(OP_ENTRY)};
