// Integer atomics for code that both compilers take. Each returns the value from before.
#pragma once

#include "runtime/base/numeric.h"

// NOLINTBEGIN(readability-non-const-parameter): the builtins write through the pointers

PORTABLE int32_t atomic_add32(int32_t *place, int32_t value) {
#ifdef __CUDA_ARCH__
    return atomicAdd(place, value);
#else
    return __atomic_fetch_add(place, value, __ATOMIC_RELAXED);
#endif
}

PORTABLE int64_t atomic_add64(int64_t *place, int64_t value) {
#ifdef __CUDA_ARCH__
    return (int64_t)atomicAdd((unsigned long long *)place, (unsigned long long)value);
#else
    return __atomic_fetch_add(place, value, __ATOMIC_RELAXED);
#endif
}

// Stores `value` if the place holds `expected`.
PORTABLE int32_t atomic_swap_if(int32_t *place, int32_t expected, int32_t value) {
#ifdef __CUDA_ARCH__
    return atomicCAS(place, expected, value);
#else
    __atomic_compare_exchange_n(place, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
#endif
}

// A value that other threads may be changing, or one that it had earlier.
PORTABLE int32_t atomic_load32(const int32_t *place) {
#ifdef __CUDA_ARCH__
    return __ldca(place);
#else
    return __atomic_load_n(place, __ATOMIC_RELAXED);
#endif
}

PORTABLE void atomic_min_unsigned(int32_t *place, uint32_t value) {
#ifdef __CUDA_ARCH__
    atomicMin((uint32_t *)place, value);
#else
    for (int32_t held = atomic_load32(place); value < (uint32_t)held;) {
        held = atomic_swap_if(place, held, (int32_t)value);
    }
#endif
}

#ifdef __CUDACC__
// In shared memory, which has quick atomics only on 32 bits. It returns nothing.
static __device__ __forceinline__ void shared_add64(int64_t *place, int64_t value) {
    uint32_t *halves = (uint32_t *)place, low = (uint32_t)value, high = (uint32_t)(value >> 32);
    high += low && atomicAdd(halves, low) > ~low;
    if (high) {
        atomicAdd(halves + 1, high);
    }
}
#endif

// NOLINTEND(readability-non-const-parameter)
