// Sums over a matrix's rows and a sweep that needs them, in one kernel. From Hopper on, a cluster
// of blocks takes a strip of columns through both, which for a small matrix is twice as fast as a
// kernel for each step.
#pragma once

#include "mlp/ops/cuda/cuda.cuh"

#include <cooperative_groups.h>

enum { STRIP_COLUMNS = 32, STRIP_BLOCKS = 8, STRIP_THREADS = 512, STRIP_MOST_ROWS = 16384 };

// The lanes `distance` apart add up their COUNT sums, and each keeps one half of them.
template <int COUNT, typename Sum>
static __device__ __forceinline__ void halve_sums(Sum *sums, int distance) {
    bool upper = threadIdx.x & distance;
#pragma unroll
    for (int i = 0; i < COUNT / 2; i++) {
        Sum low = sums[i], high = sums[COUNT / 2 + i];
        sums[i] = (upper ? high : low) + __shfl_xor_sync(~0U, upper ? low : high, distance);
    }
}

#if __CUDA_ARCH__ >= 900
#define STRIP_CLUSTER __cluster_dims__(1, STRIP_BLOCKS, 1)
#else
#define STRIP_CLUSTER
#endif

template <auto terms_of, auto store, auto cell, typename Sum, typename Args>
static __global__ void STRIP_CLUSTER __launch_bounds__(STRIP_THREADS)
    sum_and_sweep(const __grid_constant__ Args args, Grid grid) {
#if __CUDA_ARCH__ >= 900
    constexpr int WARPS = STRIP_THREADS / 32, ROWS = STRIP_THREADS / 4;
    __shared__ Sum of_warp[WARPS][2 * STRIP_COLUMNS], of_block[2 * STRIP_COLUMNS];
    auto cluster = cooperative_groups::this_cluster();
    int lane = threadIdx.x % 32, column = blockIdx.x * STRIP_COLUMNS + lane % 4 * 8;
    int first = blockIdx.y * ROWS + threadIdx.x / 4, end = column < grid.width ? grid.rows : 0;
    Sum sums[16] = {}; // each column's values and products
    await_predecessor();
#pragma unroll 4
    for (int row = first; row < end; row += STRIP_BLOCKS * ROWS) {
        Terms terms = terms_of(&args, row, column);
        EACH_OF_8(i) {
            sums[2 * i] += terms.value.v[i];
            sums[2 * i + 1] += Sum{terms.value.v[i]} * terms.factor.v[i];
        }
    }
    halve_sums<16>(sums, 16);
    halve_sums<8>(sums, 8);
    halve_sums<4>(sums, 4);
    for (int which = 0; which < 2; which++) {
        of_warp[threadIdx.x / 32][2 * (lane % 4 * 8 + lane / 4) + which] = sums[which];
    }
    __syncthreads();
    if (threadIdx.x < 2 * STRIP_COLUMNS) {
        Sum sum = 0;
        for (int warp = 0; warp < WARPS; warp++) {
            sum += of_warp[warp][threadIdx.x];
        }
        of_block[threadIdx.x] = sum;
    }
    cluster.sync();
    int own = blockIdx.x * STRIP_COLUMNS + threadIdx.x;
    if (blockIdx.y == 0 && threadIdx.x < STRIP_COLUMNS && own < grid.width) {
        double values = 0, products = 0;
#pragma unroll
        for (int block = 0; block < STRIP_BLOCKS; block++) {
            const Sum *theirs = cluster.map_shared_rank(of_block, block) + 2 * threadIdx.x;
            values += theirs[0];
            products += theirs[1];
        }
        store(&args, own, values, products);
    }
    cluster.sync();
    for (int row = first; row < end; row += STRIP_BLOCKS * ROWS) {
        cell(&args, row, column);
    }
#endif
}

// As sweep_sums and then sweep. False if this GPU or shape needs those.
template <auto terms_of, auto store, auto cell, typename Sum, typename Args>
static bool sweep_strips(Stream *stream, const Args *args, Grid grid) {
    bool fits = stream->device->info.compiled_capability >= 90 && grid.rows <= STRIP_MOST_ROWS;
    if (fits) {
        cuda_chain(stream, sum_and_sweep<terms_of, store, cell, Sum, Args>,
                   dim3(divide_up(grid.width, STRIP_COLUMNS), STRIP_BLOCKS), STRIP_THREADS, 0,
                   *args, grid);
    }
    return fits;
}
