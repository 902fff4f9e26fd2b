// The main loop of our own bf16 products on Hopper. Two blocks form a cluster, which computes tiles
// of TILE_ROWS x COLUMNS and loads their part of b only once. In a block, one thread loads operands
// into a ring of stages, and two warpgroups multiply 64 rows each.
#pragma once

#include "mlp/ops/cuda/hopper.cuh"

enum {
    BOX = 64, // rows and columns of what one copy moves, and the terms of a stage
    BOX_BYTES = BOX * BOX * 2,
    BLOCK_ROWS = 2 * BOX,
    TILE_ROWS = 2 * BLOCK_ROWS,
    TILES_SHARED_BYTES = 227 * 1024,
};

static inline CUtensorMap boxes_of(const void *matrix, int rows, int columns) {
    CUtensorMap map;
    cuuint64_t sizes[2] = {cuuint64_t(columns), cuuint64_t(rows)}, pitch = 2 * sizes[0];
    cuuint32_t box[2] = {BOX, BOX}, steps[2] = {1, 1};
    CUresult result = CUDA_DRIVER(cuTensorMapEncodeTiled)(
        &map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, const_cast<void *>(matrix), sizes, &pitch, box,
        steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    REQUIRE(result == CUDA_SUCCESS);
    return map;
}

// Only the build for sm_90a gives a kernel a body, and with it a size of cluster.
template <auto kernel> static bool tiles_available(const Stream *stream, Precision precision) {
    static bool built = stream->device->info.compiled_capability == 90 && [] {
        cudaFuncAttributes attributes;
        CUDA_CHECK(cudaFuncGetAttributes(&attributes, kernel));
        return attributes.requiredClusterWidth == 2;
    }();
    return built && precision == PRECISION_BF16;
}

#ifndef __CUDA_ARCH_FEAT_SM90_ALL
#define TILES_KERNEL(threads) __global__ void
#else
#define TILES_KERNEL(threads) \
    __global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(threads, 1)

// A thread's place in the ring. Shared memory has a KiB that begins with the barriers, then
// OWN_BYTES for the kernel's own use, then the stages.
template <int COLUMNS, int OWN_BYTES, bool A_TRANSPOSED, bool B_TRANSPOSED> struct Ring {
    static constexpr int STAGE_BYTES = (BLOCK_ROWS + COLUMNS) * BOX * 2;
    static constexpr int STAGES = (TILES_SHARED_BYTES - 2048 - OWN_BYTES) / STAGE_BYTES;

    uint32_t shared;
    int stage = 0, parity = 0;

    __device__ Ring() {
        extern __shared__ char memory[];
        shared = (uint32_t(__cvta_generic_to_shared(memory)) + 1023) & ~1023U;
    }
    __device__ uint32_t stage_full(int s) const {
        return shared + 8 * s;
    }
    __device__ uint32_t stage_free(int s) const {
        return stage_full(STAGES + s);
    }
    __device__ uint32_t own_barrier(int number) const {
        return stage_free(STAGES + number);
    }
    __device__ uint32_t after_barriers() const { // 768 bytes
        return shared + 256;
    }
    __device__ uint32_t own_memory() const {
        return shared + 1024;
    }
    __device__ uint32_t box(int number) const { // two of a, and then those of b
        return own_memory() + OWN_BYTES + stage * STAGE_BYTES + number * BOX_BYTES;
    }
    __device__ void advance() {
        if (++stage == STAGES) {
            stage = 0;
            parity ^= 1;
        }
    }

    // By all threads, after the kernel has set up its own barriers and memory.
    __device__ void open() const {
        if (threadIdx.x == 0) {
            for (int s = 0; s < STAGES; s++) {
                barrier_init(stage_full(s), 1);
                barrier_init(stage_free(s), 4); // both warpgroups of both blocks
            }
            fence_barriers();
        }
        cluster_sync();
    }

    // The terms from `first` up to `end` of the tile at a row and column.
    __device__ void load(const CUtensorMap &a, const CUtensorMap &b, int row, int column, int first,
                         int end) {
        int rank = blockIdx.x % 2;
        for (int k = first; k < end; k += BOX, advance()) {
            uint32_t full = stage_full(stage);
            barrier_wait(stage_free(stage), parity ^ 1);
            barrier_expect(full, STAGE_BYTES);
            for (int h = 0; h < 2; h++) {
                int m = row + rank * BLOCK_ROWS + h * BOX;
                box_load(box(h), a, A_TRANSPOSED ? k : m, A_TRANSPOSED ? m : k, full);
            }
            for (int i = rank; i < COLUMNS / BOX; i += 2) {
                int n = column + i * BOX;
                box_load_both(box(2 + i), b, B_TRANSPOSED ? n : k, B_TRANSPOSED ? k : n, full);
            }
        }
    }

    // The loader keeps its block alive for as long as the other block may signal it.
    __device__ void close() {
        for (int s = 0; s < STAGES; s++, advance()) {
            barrier_wait(stage_free(stage), parity ^ 1);
        }
    }

    // Sets the sums of warpgroup `half` from so many terms. also(a, add) may start a further
    // product with each piece of a.
    template <typename Also>
    __device__ __forceinline__ void multiply(float (&sums)[COLUMNS / 2], int half, int terms,
                                             Also also) {
        for (int k = 0; k < terms; k += BOX, advance()) {
            barrier_wait(stage_full(stage), parity);
            warpgroup_begin();
#pragma unroll
            for (int i = 0; i < BOX / 16; i++) {
                uint64_t a = piece<A_TRANSPOSED>(box(half), i), b = piece<!B_TRANSPOSED>(box(2), i);
                warpgroup_product<A_TRANSPOSED, !B_TRANSPOSED>(sums, a, b, k + i);
                also(a, k + i);
            }
            warpgroup_finish();
            release(stage);
        }
        sums_ready(sums);
    }

    // By a warpgroup that has no use for so many terms.
    __device__ void skip(int terms) {
        for (int k = 0; k < terms; k += BOX, advance()) {
            barrier_wait(stage_full(stage), parity);
            asm volatile("bar.sync %0, 128;" ::"r"(1 + threadIdx.x / 128) : "memory");
            release(stage);
        }
    }

    __device__ __forceinline__ void release(int s) const {
        if (threadIdx.x % 128 < 2) {
            barrier_arrive_at(stage_free(s), threadIdx.x % 128);
        }
    }

    // An operand's terms from 16 i on.
    template <bool ACROSS> static __device__ uint64_t piece(uint32_t address, int i) {
        return ACROSS ? operand(address + 2048 * i, BOX_BYTES) : operand(address + 32 * i, 16);
    }
};

#endif
