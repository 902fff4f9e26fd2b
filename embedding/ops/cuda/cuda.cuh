// The GPU's ops, and the teams of lanes that share a vector.
#pragma once

#include "runtime/device/cuda/cuda.cuh"

extern "C" {
#include "embedding/ops/kernels/keys.h"
#include "embedding/ops/kernels/rows.h"
}

#define CUDA_DECLARE(name, Args) void embedding_cuda_##name(Stream *stream, const Args *args);
EMBEDDING_OPS(CUDA_DECLARE)

enum { TEAM_THREADS = 128 };

// A team is 2^shift neighbouring lanes of a warp, each of which takes eight columns at a time.
struct Team {
    int shift;

    explicit Team(int stride) : shift(0) {
        while (shift < 5 && 8 << shift < stride) {
            shift++;
        }
    }
    __device__ int first_column() const {
        return 8 * (threadIdx.x & ((1 << shift) - 1));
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

#define TEAM_LOOP(team, i, count)                                                            \
    for (int i = (blockIdx.x * TEAM_THREADS + threadIdx.x) >> team.shift, i##_end = (count); \
         i < i##_end; i += gridDim.x * TEAM_THREADS >> team.shift)

#define COLUMN_LOOP(team, column, stride) \
    for (int column = team.first_column(); column < (stride); column += 8 << team.shift)

// Runs kernel(args, team) with a team for each of up to `most` vectors.
template <typename Args>
static inline void launch_teams(Stream *stream, void (*kernel)(Args, Team), const Args *args,
                                int64_t most, int stride) {
    Team team(stride);
    cuda_launch(stream, kernel, cuda_blocks(stream, most << team.shift, TEAM_THREADS, 128),
                TEAM_THREADS, 0, *args, team);
}

// Eight values as they lie in memory, so that many loads can be in flight in few registers.
template <Type type> struct Packed {
    uint4 words[type == TYPE_F32 ? 2 : 1];

    __device__ void load(const char *vector, int column) {
        *this = *reinterpret_cast<const Packed *>(vector + column * type_size(type));
    }
    __device__ Float8 values() const {
        return float8_load(words, type, 0);
    }
};

// The sum, in order, of scale(i) x from[i] over i = index(k) for k below `length`. A negative i
// counts as zeros. It keeps HALVES loads of 16-bit values in flight, or half as many of fp32.
template <Type type, int HALVES, typename IndexOf, typename ScaleOf>
static __device__ __forceinline__ Float8 sum_vectors(Vectors from, int column, int length,
                                                     IndexOf index, ScaleOf scale) {
    constexpr int IN_FLIGHT = type == TYPE_F32 ? HALVES / 2 : HALVES;
    Float8 sum = float8_zero();
    for (int first = 0; first < length; first += IN_FLIGHT) {
        int which[IN_FLIGHT];
        Packed<type> loaded[IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++) {
            which[k] = first + k < length ? index(first + k) : -1;
        }
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++) {
            loaded[k] = {};
            if (which[k] >= 0) {
                loaded[k].load(vector_at(from, which[k]), column);
            }
        }
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++) {
            sum =
                float8_add_scaled(sum, which[k] >= 0 ? scale(which[k]) : 0.0F, loaded[k].values());
        }
    }
    return sum;
}
