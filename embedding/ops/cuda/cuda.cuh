// The GPU's ops, and the teams of lanes that share a vector.
#pragma once

#include "runtime/device/cuda/access.cuh"

extern "C" {
#include "embedding/ops/kernels/keys.h"
#include "embedding/ops/kernels/rows.h"
}

#define CUDA_DECLARE(name, Args) void embedding_cuda_##name(Stream *stream, const Args *args);
EMBEDDING_OPS(CUDA_DECLARE)

enum { TEAM_THREADS = 128 };

// A team is 2^shift neighbouring lanes of a warp, each of which takes `columns` at a time.
struct Team {
    int columns, shift;

    explicit Team(int stride, int at_a_time = 8) : columns(at_a_time), shift(0) {
        while (shift < 5 && columns << shift < stride) {
            shift++;
        }
    }
    __device__ int number() const {
        return (blockIdx.x * TEAM_THREADS + threadIdx.x) >> shift;
    }
    __device__ int teams() const {
        return gridDim.x * TEAM_THREADS >> shift;
    }
    __device__ int first_column() const {
        return columns * (threadIdx.x & ((1 << shift) - 1));
    }
    __device__ unsigned mask() const {
        return ~0U >> (32 - (1 << shift)) << (threadIdx.x % 32 >> shift << shift);
    }
    __device__ float sum(float value) const {
        for (int distance = 1; distance < 1 << shift; distance *= 2) {
            value += __shfl_xor_sync(mask(), value, distance);
        }
        return value;
    }
};

#define TEAM_LOOP(team, i, count) \
    for (int i = team.number(), i##_end = (count); i < i##_end; i += team.teams())

#define COLUMN_LOOP(team, column, stride) \
    for (int column = team.first_column(); column < (stride); column += team.columns << team.shift)

// Runs kernel(args, team) with a team for each of up to `most` vectors.
template <typename Args>
static inline void launch_teams(Stream *stream, void (*kernel)(Args, Team), const Args *args,
                                int64_t most, Team team) {
    cuda_launch(stream, kernel, cuda_blocks(stream, most << team.shift, TEAM_THREADS, 256),
                TEAM_THREADS, 0, *args, team);
}

// The sum, in order, of scale(i) x from[i] over i = index(k) for k below `length`, in COLUMNS
// columns from `column` on. A negative i counts as zeros. It keeps LOADS loads of 16 bytes in
// flight, and asks for the next indices meanwhile.
template <Type type, int COLUMNS, int LOADS, typename IndexOf, typename ScaleOf>
static __device__ __forceinline__ Float8 sum_vectors(Vectors from, int column, int length,
                                                     IndexOf index, ScaleOf scale) {
    constexpr int BYTES = type == TYPE_F32 ? 4 : 2, WORDS = COLUMNS * BYTES / 16,
                  VECTORS = LOADS / WORDS;
    const char *base = from.base + column * BYTES;
    Float8 sum = float8_zero();
    int which[VECTORS];
#pragma unroll
    for (int k = 0; k < VECTORS; k++) {
        which[k] = k < length ? index(k) : -1;
    }
#pragma unroll 1
    for (int next = VECTORS; next < length + VECTORS; next += VECTORS) {
        uint4 loaded[VECTORS][2] = {};
        float scales[VECTORS];
#pragma unroll
        for (int k = 0; k < VECTORS; k++) {
#pragma unroll
            for (int word = 0; word < WORDS; word++) {
                load_if(which[k] >= 0, loaded[k][word],
                        base + int64_t{which[k]} * from.pitch + 16 * word);
            }
            scales[k] = scale(max(which[k], 0));
        }
#pragma unroll
        for (int k = 0; k < VECTORS; k++) {
            which[k] = next + k < length ? index(next + k) : -1;
        }
#pragma unroll
        for (int k = 0; k < VECTORS; k++) {
            sum = float8_add_scaled(sum, scales[k], float8_load(loaded[k], type, 0));
        }
    }
    return sum;
}

struct Unscaled {
    __device__ float operator()(int) const {
        return 1;
    }
};
