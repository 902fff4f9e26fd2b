// The metrics' formulas, for the host and every device.
#pragma once

#include "app/metrics/ops/ops.h"
#include "runtime/base/atomic.h"

// A number that orders as the score does. The two zeros get the same one.
PORTABLE uint32_t score_key(float score) {
    uint32_t bits = score == 0 ? 0 : float_bits(score);
    return bits >> 31 ? ~bits : bits | 0x80000000U;
}

PORTABLE float score_of_key(uint32_t key) {
    return float_from_bits(key >> 31 ? key & 0x7fffffffU : ~key);
}

PORTABLE void sum_binary_row(const SumBinaryArgs *args, MetricSums *sums, int64_t row) {
    sums_add_binary(sums, args->log_odds[row], args->labels[row],
                    args->weights ? &args->weights[row] : NULL);
}

typedef struct Buckets {
    float origin, scale;
    int32_t last;
} Buckets;

// The buckets span all but the outermost scores, so that a few outliers do not widen them.
PORTABLE Buckets index_buckets(const SortedIndex *index) {
    int32_t last = index->count - 1;
    float low = score_of_key(index->keys[last / 1024]);
    float width = score_of_key(index->keys[last - last / 1024]) - low;
    Buckets buckets = {.origin = low, .scale = width > 0 ? (float)last / width : 0, .last = last};
    return buckets;
}

// Never falls as the key rises, however the arithmetic rounds or overflows.
PORTABLE int32_t bucket_of(Buckets buckets, uint32_t key) {
    float place = (score_of_key(key) - buckets.origin) * buckets.scale;
    return !(place > 0) ? 0 : place < (float)buckets.last ? (int32_t)place : buckets.last;
}

PORTABLE void index_keys_item(const SortedIndex *index, int64_t bucket) {
    Buckets buckets = index_buckets(index);
    uint32_t first = 0, end = (uint32_t)index->count;
    while (first < end) {
        uint32_t middle = first + (end - first) / 2;
        if (bucket_of(buckets, index->keys[middle]) < bucket) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    index->starts[bucket] = first;
}

// The first place from `first` up to `end` whose key is not below `key`, or `end`.
PORTABLE uint32_t keys_lower_bound(const uint32_t *keys, uint32_t first, uint32_t end,
                                   uint32_t key) {
    while (first < end) {
        uint32_t middle = first + (end - first) / 2;
        bool below = keys[middle] < key;
        first = below ? middle + 1 : first;
        end = below ? end : middle;
    }
    return first;
}

// The tally that a key of this bucket adds to.
PORTABLE uint32_t tally_of(const SortedIndex *index, int32_t bucket, uint32_t key) {
    uint32_t end = index->starts[bucket + 1];
    uint32_t below = keys_lower_bound(index->keys, index->starts[bucket], end, key);
    return 2 * below + (below < end && index->keys[below] == key);
}
