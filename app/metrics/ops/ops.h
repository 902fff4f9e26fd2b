// The ops behind the metrics of two classes. Those of the exact AUC sort the rarer class alone, and
// find where each row of the other class falls among it.
#pragma once

#include "app/metrics/ops/row_sums.h"
#include "runtime/device/device.h"

// Adds rows to `sums`.
typedef struct SumBinaryArgs {
    const float *log_odds, *labels, *weights; // the last may be NULL
    int count;
    MetricSums *sums;
} SumBinaryArgs;

// Scores as keys, which order as the scores do, and each row's class.
typedef struct ScoredRows {
    const uint32_t *keys;
    const uint8_t *classes; // 0 or 1
    int64_t count;
} ScoredRows;

// Copies the keys of one class to `keys`, in any order, and sets *found to their number.
typedef struct SelectClassArgs {
    ScoredRows rows;
    uint8_t class_index;
    uint32_t *keys;
    int32_t *found;
} SelectClassArgs;

// Sorts `keys`, ascending. It overwrites `spare`, which is as large.
typedef struct SortKeysArgs {
    uint32_t *keys, *spare;
    int32_t count;
} SortKeysArgs;

// Sorted keys, with `count` buckets of equal width in score that cut a search to a few steps.
typedef struct SortedIndex {
    const uint32_t *keys;
    int32_t count;    // at least 1
    uint32_t *starts; // [count + 1]: each bucket's first key; index_keys fills it
} SortedIndex;

// Counts the rows of one class. With i keys of the index below it, a row adds one to
// tallies[2i + 1] if it equals the next key, and else to tallies[2i].
typedef struct TallyArgs {
    ScoredRows rows;
    uint8_t class_index;
    SortedIndex index;
    uint32_t *tallies; // [2 * index.count + 1]
} TallyArgs;

#define METRICS_OPS(OP)               \
    OP(sum_binary, SumBinaryArgs)     \
    OP(select_class, SelectClassArgs) \
    OP(sort_keys, SortKeysArgs)       \
    OP(index_keys, SortedIndex)       \
    OP(tally, TallyArgs)

typedef struct MetricsOps {
    METRICS_OPS(OP_FIELD)
} MetricsOps;

extern const MetricsOps metrics_cpu_ops, metrics_cuda_ops;
