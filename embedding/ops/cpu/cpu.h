// The CPU's ops, and the fp32 sums of whole vectors that they share.
#pragma once

#include "embedding/ops/ops.h"
#include "runtime/base/float8.h"

#define CPU_DECLARE(name, Args) void embedding_cpu_##name(Stream *stream, const Args *args);
EMBEDDING_OPS(CPU_DECLARE)

// A thread's items are taken in blocks of this many.
enum { BLOCK = 128 };

PORTABLE void add_vector(float *restrict sum, const void *vector, Type type, float scale,
                         int stride) {
    if (type == TYPE_F32) {
#pragma omp simd
        for (int i = 0; i < stride; i++) {
            sum[i] += scale * ((const float *)vector)[i];
        }
        return;
    }
    for (size_t i = 0; i < (size_t)stride; i += 8) {
        float8_store(
            sum, TYPE_F32, i,
            float8_add_scaled(float8_load(sum, TYPE_F32, i), scale, float8_load(vector, type, i)));
    }
}

PORTABLE void store_vector(void *to, Type type, const float *sum, float scale, int stride) {
    for (size_t i = 0; i < (size_t)stride; i += 8) {
        float8_store(to, type, i,
                     float8_add_scaled(float8_zero(), scale, float8_load(sum, TYPE_F32, i)));
    }
}
