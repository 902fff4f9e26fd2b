// Kernels that sweep a matrix, cell by cell, with or without sums over its rows.
#pragma once

#include "mlp/ops/cuda/cuda.cuh"

enum { SWEEP_THREADS = 256 };

// A thread keeps to eight columns.
struct SweepShape {
    dim3 blocks, threads;

    SweepShape(const Stream *stream, Grid grid, int least_rows, int per_processor) {
        int groups = grid.width / 8, across = 1;
        while (across < 32 && across < groups) {
            across *= 2;
        }
        threads = dim3(across, SWEEP_THREADS / across);
        blocks.x = divide_up(groups, across);
        int64_t most = stream->device->info.processors * per_processor / blocks.x;
        blocks.y = MAX(1, MIN(most, divide_up(grid.rows, threads.y * least_rows)));
    }
};

#define SWEEP_LOOP(grid, row, column)                              \
    for (int column = 8 * (blockIdx.x * blockDim.x + threadIdx.x), \
             row = blockIdx.y * blockDim.y + threadIdx.y;          \
         column < (grid).width && row < (grid).rows; row += gridDim.y * blockDim.y)

template <auto cell, typename Args>
static __global__ void __launch_bounds__(SWEEP_THREADS)
    sweep_rows(const __grid_constant__ Args args) {
    await_predecessor();
    SWEEP_LOOP(args.grid, row, column) {
        cell(&args, row, column);
    }
}

template <auto cell, typename Args> static void sweep(Stream *stream, const Args *args) {
    SweepShape shape(stream, args->grid, 1, 16);
    cuda_chain(stream, sweep_rows<cell, Args>, shape.blocks, shape.threads, 0, *args);
}

// A block's sums go to partials[blockIdx.y][2][width].
template <auto cell, typename Sum, typename Args>
static __global__ void __launch_bounds__(SWEEP_THREADS)
    sum_rows(const __grid_constant__ Args args, Sum *partials) {
    __shared__ Sum shared[2][8 * SWEEP_THREADS];
    await_predecessor();
    Sum values[8] = {}, products[8] = {};
#pragma unroll 4
    SWEEP_LOOP(args.grid, row, column) {
        Terms terms = cell(&args, row, column);
        EACH_OF_8(i) {
            values[i] += terms.value.v[i];
            products[i] += Sum{terms.value.v[i]} * terms.factor.v[i];
        }
    }
    int thread = threadIdx.y * blockDim.x + threadIdx.x, span = 8 * blockDim.x;
    EACH_OF_8(i) {
        shared[0][8 * thread + i] = values[i];
        shared[1][8 * thread + i] = products[i];
    }
    __syncthreads();
    int column = blockIdx.x * span + thread;
    for (int which = 0; which < 2 && thread < span && column < args.grid.width; which++) {
        Sum total = 0;
        for (int y = 0; y < blockDim.y; y++) {
            total += shared[which][y * span + thread];
        }
        partials[(blockIdx.y * 2 + which) * int64_t{args.grid.width} + column] = total;
    }
}

// A warp adds up a column's partial sums, in a fixed order.
template <auto store, typename Sum, typename Args>
static __global__ void add_partials(const __grid_constant__ Args args, const Sum *partials,
                                    int parts) {
    await_predecessor();
    int64_t width = args.grid.width, column = 8 * blockIdx.x + threadIdx.x / 32;
    double values = 0, products = 0;
#pragma unroll 4
    for (int part = threadIdx.x % 32; part < parts; part += 32) {
        values += partials[2 * part * width + column];
        products += partials[(2 * part + 1) * width + column];
    }
    values = warp_sum(values);
    products = warp_sum(products);
    if (threadIdx.x % 32 == 0) {
        store(&args, column, values, products);
    }
}

// Sums a cell's Terms over the rows, and calls store(args, column, values, products).
template <auto cell, auto store, typename Sum, typename Args>
static void sweep_sums(Stream *stream, const Args *args) {
    SweepShape shape(stream, args->grid, 4, 4);
    auto partials = static_cast<Sum *>(stream->scratch);
    cuda_chain(stream, sum_rows<cell, Sum, Args>, shape.blocks, shape.threads, 0, *args, partials);
    cuda_chain(stream, add_partials<store, Sum, Args>, args->grid.width / 8, 256, 0, *args,
               partials, int(shape.blocks.y));
}
