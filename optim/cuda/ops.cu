#include "runtime/device/cuda/cuda.cuh"

extern "C" {
#include "optim/kernels.h"
}

static void begin_step(Stream *stream, const BeginStepArgs *args) {
    cuda_each<begin_step_item>(stream, args, 1);
}

template <OptimizerKind kind>
static __device__ void update_item(const DenseUpdateArgs *args, int64_t i) {
    dense_update_at(kind, args, DENSE_PIECE * i);
}

static void dense_update(Stream *stream, const DenseUpdateArgs *args) {
#define UPDATE(kind) cuda_each<update_item<kind>>(stream, args, args->count / DENSE_PIECE)
    OPTIMIZER_DISPATCH(args->optimizer.kind, UPDATE)
#undef UPDATE
}

enum { NORM_BLOCKS = 256 };

static __global__ void square_parts(SquaredNormArgs args, double *parts) {
    double sum = 0;
    GRID_LOOP(i, args.count) {
        sum += static_cast<double>(args.values[i]) * args.values[i];
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) {
        parts[blockIdx.x] = sum;
    }
}

static __global__ void add_parts(SquaredNormArgs args, const double *parts) {
    double sum = block_sum(parts[threadIdx.x]);
    if (threadIdx.x == 0) {
        *args.sum = sum;
    }
}

static void squared_norm(Stream *stream, const SquaredNormArgs *args) {
    auto parts = static_cast<double *>(stream->scratch);
    cuda_launch(stream, square_parts, NORM_BLOCKS, 512, 0, *args, parts);
    cuda_launch(stream, add_parts, 1, NORM_BLOCKS, 0, *args, parts);
}

static void clip(Stream *stream, const ClipArgs *args) {
    cuda_each<clip_item>(stream, args, 1);
}

const OptimOps optim_cuda_ops = {OPTIM_OPS(OP_ENTRY)};
