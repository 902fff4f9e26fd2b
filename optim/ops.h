// The optimizer's ops on a flat vector of dense weights.
#pragma once

#include "optim/step.h"
#include "runtime/device/device.h"

// Copies *step to *previous, unless that is NULL, and then replaces it with `next`.
typedef struct BeginStepArgs {
    Step *step, *previous;
    Step next;
} BeginStepArgs;

// One update of `count` weights, a multiple of 8, at the rate step->dense.
typedef struct DenseUpdateArgs {
    Optimizer optimizer;
    Step *step;
    int64_t count;
    float *weights, *state[2];
    const float *gradient;
    uint16_t *weights_bf16; // gets a rounded copy, unless it is NULL
} DenseUpdateArgs;

// *sum = the sum of the squares of `values`, in a fixed order.
typedef struct SquaredNormArgs {
    const float *values;
    int64_t count;
    double *sum;
} SquaredNormArgs;

// Sets step->gradient_scale from step->squared_norms, as torch's clip_grad_norm_ does.
typedef struct ClipArgs {
    Step *step;
    float max_norm;
} ClipArgs;

#define OPTIM_OPS(OP)                 \
    OP(begin_step, BeginStepArgs)     \
    OP(dense_update, DenseUpdateArgs) \
    OP(squared_norm, SquaredNormArgs) \
    OP(clip, ClipArgs)

typedef struct OptimOps {
    OPTIM_OPS(OP_FIELD)
} OptimOps;

extern const OptimOps optim_cpu_ops, optim_cuda_ops;
