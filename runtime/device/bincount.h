// The histogram op, behind the counts per peer and the metrics' bins.
#pragma once

#include "runtime/base/exact.h"
#include "runtime/device/device.h"

// counts[b] = how many of `values` equal b, for b below `bins`. Other values are ignored. With
// `weights`, `sums` gets each bin's total weight instead.
typedef struct BincountArgs {
    const void *values;
    bool narrow; // the values are int32; else int64
    int64_t count;
    const int32_t *device_count; // if not NULL, the count is this, and at most `count`
    int bins;
    int64_t *counts;      // [bins]
    const float *weights; // [count], or NULL
    ExactSum *sums;       // [bins]
} BincountArgs;

void bincount_cpu(Stream *stream, const BincountArgs *args);
void bincount_cuda(Stream *stream, const BincountArgs *args);

// The bin of value `i`, or -1.
PORTABLE int bincount_bin(const BincountArgs *args, int64_t i) {
    int64_t value =
        args->narrow ? ((const int32_t *)args->values)[i] : ((const int64_t *)args->values)[i];
    return (uint64_t)value < (uint64_t)args->bins ? (int)value : -1;
}
