#include "runtime/device/cuda/cuda.cuh"

extern "C" {
#include "optim/kernels.h"
}

static void begin_step(Stream *stream, const BeginStepArgs *args) {
    cuda_each<begin_step_item>(stream, args, 1);
}

// Four weights to a thread, so that a warp's accesses are contiguous.
template <OptimizerKind kind>
static __device__ void update_item(const DenseUpdateArgs *args, int64_t i) {
    struct __align__(16) Four {
        float v[4];
    };
    auto at = [&](const float *array) { return (Four *)array + i; };
    int kept = optimizer_state_count(kind);
    Four w = *at(args->weights), g = *at(args->gradient);
    Four s0 = kept > 0 ? *at(args->state[0]) : Four{}, s1 = kept > 1 ? *at(args->state[1]) : Four{};
    Float8 result = float8_zero();
#pragma unroll
    for (int k = 0; k < 4; k++) {
        float seen =
            optimizer_gradient(&args->optimizer, args->step->gradient_scale, w.v[k], g.v[k]);
        result.v[k] = w.v[k] = optimizer_apply(kind, &args->optimizer, args->step->dense, w.v[k],
                                               seen, &s0.v[k], &s1.v[k]);
    }
    *at(args->weights) = w;
    for (int which = 0; which < kept; which++) {
        *at(args->state[which]) = which ? s1 : s0;
    }
    if (args->weights_bf16) {
        float8_store_four(args->weights_bf16, TYPE_BF16, 4 * i, result);
    }
    if (!float8_is_finite(result)) {
        args->step->bad_weight = 1;
    }
}

static void dense_update(Stream *stream, const DenseUpdateArgs *args) {
#define UPDATE(kind) cuda_each<update_item<kind>>(stream, args, args->count / 4)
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
