// What the CPU's inner loops share.
#pragma once

#include "runtime/base/numeric.h"

// Compiles a function for several generations of x86-64, of which the loader picks the best that
// the processor has. Put it on a function that an OpenMP loop calls, since the body of the loop
// itself is not cloned. Contraction is off project-wide, so all clones give the same bits.
#if !defined(__SANITIZE_THREAD__) && defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
// The same for one that calls fmaf, which AVX2 alone would leave to libm.
#define VECTORISED_WITH_FMA __attribute__((target_clones("fma", "default")))
#else
#define VECTORISED
#define VECTORISED_WITH_FMA
#endif

PORTABLE void prefetch_bytes(const char *start, int bytes) {
    for (int at = 0; at < bytes; at += 64) {
        __builtin_prefetch(start + at, 0, 2);
    }
}

// Copies `count` values. Each side is fp32 or bf16.
PORTABLE void copy_vector(void *restrict to, Type to_type, const void *from, Type from_type,
                          int count) {
    if (to_type == from_type) {
        memcpy(to, from, (size_t)count * type_size(to_type));
    } else if (to_type == TYPE_F32) {
#pragma omp simd
        for (int i = 0; i < count; i++) {
            ((float *)to)[i] = bf16_to_float(((const uint16_t *)from)[i]);
        }
    } else {
#pragma omp simd
        for (int i = 0; i < count; i++) {
            typed_store(to, TYPE_BF16, (size_t)i, ((const float *)from)[i]);
        }
    }
}
