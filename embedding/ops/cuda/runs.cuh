// The sum of a key's gradients, in a fixed order.
#pragma once

#include "embedding/ops/cuda/cuda.cuh"

template <Type type, int LOADS>
static __device__ __forceinline__ Float8 sum_positions(const Gradients &g, int first, int length,
                                                       int column) {
    auto source = [&](int k) { return g.groups.sources[first + k]; };
    return g.scales ? sum_vectors<type, 8, 4>(g.from, column, length, source,
                                              [&](int i) { return g.scales[i]; })
                    : sum_vectors<type, 8, LOADS>(g.from, column, length, source, Unscaled());
}

template <Type type>
static __device__ __forceinline__ Float8 sum_repeats(const Gradients &g, KeyRun run, int column) {
    if (run.length <= 2) {
        constexpr int LOADS = type == TYPE_F32 ? 4 : 2;
        return sum_positions<type, LOADS>(g, run.first, run.length, column);
    }
    if (run.length <= CHUNK_LENGTH) {
        return sum_positions<type, 8>(g, run.first, run.length, column);
    }
    Vectors partials = {
        .base = reinterpret_cast<char *>(g.partials), .pitch = 4 * g.stride, .type = TYPE_F32};
    return sum_vectors<TYPE_F32, 8, 8>(
        partials, column, (run.length + CHUNK_LENGTH - 1) / CHUNK_LENGTH,
        [&](int k) { return run.chunk + k; }, Unscaled());
}

template <Type type>
static __device__ __forceinline__ Float8 sum_run(const Gradients &g, KeyRun run, int column) {
    if (run.source < 0) {
        return float8_zero();
    }
    const char *first = vector_at(g.from, run.source);
    prefetch_if(run.length > 0, first + column * type_size(type));
    Float8 repeats = run.length > 0 ? sum_repeats<type>(g, run, column) : float8_zero();
    return float8_add_scaled(repeats, g.scales ? g.scales[run.source] : 1.0F,
                             float8_load(first, type, column));
}
