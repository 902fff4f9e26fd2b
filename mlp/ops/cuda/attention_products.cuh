// Products of tiles of 64 tokens in bf16, by a group of four warps: with wgmma on sm_90a, where
// they run in the background, and else with mma.sync.
//
// A tile lies in shared memory as boxes of 64 columns, with swizzled rows of 128 bytes. In
// registers, lane 4 g + q of warp w has as its value 4 n + 2 h + e that of row 16 w + 8 h + g and
// column 8 n + 2 q + e.
#pragma once

#include "mlp/ops/cuda/hopper.cuh"
#include "mlp/ops/cuda/mma.cuh"

enum {
    TOKENS = 64,
    GROUP_THREADS = 128,
    TOKEN_BOX_BYTES = TOKENS * 128,
    THREAD_SCORES = TOKENS / 2
};

using Scores = float[THREAD_SCORES];
using Weights = uint32_t[THREAD_SCORES / 2]; // scores in bf16, two by two

// Of the eight columns from 8 x `cell` on.
static __device__ __forceinline__ uint32_t cell_address(uint32_t tile, int row, int cell) {
    return tile + cell / 8 * TOKEN_BOX_BYTES + row * 128 + (cell % 8 ^ row % 8) * 16;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define NAMES_32                                                                            \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, " \
    "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"

WARPGROUP_PRODUCT(64, NAMES_32, "%32, %33", "%34", "%35, %36", SUMS_16(0), SUMS_16(16))

// As warpgroup_product, with a in four registers.
#define REGISTER_PRODUCT(N, names, operands, add_name, across_name, ...)                         \
    template <bool B_ACROSS>                                                                     \
    static __device__ __forceinline__ void register_product(float(&d)[N / 2], const uint32_t *a, \
                                                            uint64_t b, int add) {               \
        asm volatile("{ .reg .pred p; setp.ne.b32 p, " add_name ", 0;"                           \
                     "wgmma.mma_async.sync.aligned.m64n" #N "k16.f32.bf16.bf16 {" names          \
                     "}, " operands ", p, 1, 1, " across_name "; }"                              \
                     : __VA_ARGS__                                                               \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(add),             \
                       "n"(int{B_ACROSS}));                                                      \
    }

REGISTER_PRODUCT(64, NAMES_32, "{%32, %33, %34, %35}, %36", "%37", "%38", SUMS_16(0), SUMS_16(16))
REGISTER_PRODUCT(128, NAMES_64, "{%64, %65, %66, %67}, %68", "%69", "%70", SUMS_64(0))

static __device__ __forceinline__ void product_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Starts scores = or += own other^T.
template <int WIDTH, bool ADD>
static __device__ __forceinline__ void multiply_pairs(Scores &scores, uint32_t own,
                                                      uint32_t other) {
    uint64_t a = operand(own, 16), b = operand(other, 16);
    sums_ready(scores);
    warpgroup_begin();
#pragma unroll
    for (int i = 0; i < WIDTH / 16; i++) {
        int step = (i / 4 * TOKEN_BOX_BYTES + i % 4 * 32) / 16;
        warpgroup_product<false, false>(scores, a + step, b + step, ADD || i > 0);
    }
    product_commit();
}

// Starts sums += weights other.
template <int WIDTH>
static __device__ __forceinline__ void add_rows(float (&sums)[WIDTH / 2], Weights &weights,
                                                uint32_t other) {
    uint64_t b = operand(other, TOKEN_BOX_BYTES);
#pragma unroll
    for (uint32_t &pair : weights) {
        asm volatile("" : "+r"(pair)::"memory");
    }
    warpgroup_begin();
#pragma unroll
    for (int i = 0; i < TOKENS / 16; i++) {
        register_product<true>(sums, weights + 4 * i, b + i * 16 * 128 / 16, 1);
    }
    product_commit();
}

// Waits for all products but the `LATER` last ones, which gives `result`.
template <int LATER, int COUNT>
static __device__ __forceinline__ void await_product(float (&result)[COUNT]) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(LATER) : "memory");
    sums_ready(result);
}

// Before the barrier after which products read what this thread has copied.
static __device__ __forceinline__ void publish_tiles() {
    fence_for_copies();
}

#elif __CUDA_ARCH__ >= 800

// The warp's rows of a tile, for 16 terms from 16 i on.
static __device__ __forceinline__ void own_rows_load(uint32_t *m, uint32_t tile, int i) {
    int lane = threadIdx.x % 32;
    matrices_load<false>(
        m, cell_address(tile, threadIdx.x / 32 % 4 * 16 + lane % 16, 2 * i + lane / 16));
}

// c [16][16] += a [16][16] b [16][16].
static __device__ __forceinline__ void warp_product(float *c, const uint32_t *a,
                                                    const uint32_t *b) {
    mma(c, a, b[0], b[1]);
    mma(c + 4, a, b[2], b[3]);
}

template <int WIDTH, bool ADD>
static __device__ __forceinline__ void multiply_pairs(Scores &scores, uint32_t own,
                                                      uint32_t other) {
    int lane = threadIdx.x % 32;
#pragma unroll
    for (float &score : scores) {
        score = ADD ? score : 0;
    }
#pragma unroll
    for (int i = 0; i < WIDTH / 16; i++) {
        uint32_t a[4], b[4];
        own_rows_load(a, own, i);
#pragma unroll
        for (int n = 0; n < TOKENS / 16; n++) {
            matrices_load<false>(
                b, cell_address(other, 16 * n + lane / 16 * 8 + lane % 8, 2 * i + lane / 8 % 2));
            warp_product(scores + 8 * n, a, b);
        }
    }
}

template <int WIDTH>
static __device__ __forceinline__ void add_rows(float (&sums)[WIDTH / 2], Weights &weights,
                                                uint32_t other) {
    int lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < TOKENS / 16; i++) {
#pragma unroll
        for (int n = 0; n < WIDTH / 16; n++) {
            uint32_t b[4];
            matrices_load<true>(b, cell_address(other, 16 * i + lane % 16, 2 * n + lane / 16));
            warp_product(sums + 8 * n, weights + 4 * i, b);
        }
    }
}

template <int LATER, int COUNT>
static __device__ __forceinline__ void await_product(float (&)[COUNT]) {
}

static __device__ __forceinline__ void publish_tiles() {
}

#endif
