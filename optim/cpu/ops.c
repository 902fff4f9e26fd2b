#include "optim/kernels.h"
#include "runtime/base/vector.h"

enum { BLOCK = 8192 };

static void begin_step(UNUSED Stream *stream, const BeginStepArgs *args) {
    begin_step_item(args, 0);
}

PORTABLE void dense_update_float8(OptimizerKind kind, const DenseUpdateArgs *args, size_t at) {
    Float8 w = float8_load(args->weights, TYPE_F32, at),
           g = float8_load(args->gradient, TYPE_F32, at);
    float scale = args->step->gradient_scale;
    EACH_OF_8(i) {
        g.v[i] = optimizer_gradient(&args->optimizer, scale, w.v[i], g.v[i]);
    }
    int kept = optimizer_state_count(kind);
    w = optimizer_apply_float8(kind, &args->optimizer, args->step->dense, w, g,
                               kept > 0 ? args->state[0] + at : NULL,
                               kept > 1 ? args->state[1] + at : NULL);
    float8_store(args->weights, TYPE_F32, at, w);
    if (args->weights_bf16) {
        float8_store(args->weights_bf16, TYPE_BF16, at, w);
    }
    if (!float8_is_finite(w)) {
        args->step->bad_weight = 1;
    }
}

VECTORISED static void update_span(DenseUpdateArgs args, int64_t first, int64_t end) {
#define UPDATE(kind)                                  \
    for (int64_t at = first; at < end; at += 8) {     \
        dense_update_float8(kind, &args, (size_t)at); \
    }
    OPTIMIZER_DISPATCH(args.optimizer.kind, UPDATE)
#undef UPDATE
}

static void dense_update(UNUSED Stream *stream, const DenseUpdateArgs *args) {
#pragma omp parallel for if (args->count > 4L * BLOCK)
    for (int64_t first = 0; first < args->count; first += BLOCK) {
        update_span(*args, first, MIN(first + BLOCK, args->count));
    }
}

static void squared_norm(UNUSED Stream *stream, const SquaredNormArgs *args) {
    enum { PARTS = 64 };
    double parts[PARTS];
#pragma omp parallel for
    for (int part = 0; part < PARTS; part++) {
        double sum = 0;
        int64_t end = share_begin(args->count, part + 1, PARTS);
        for (int64_t i = share_begin(args->count, part, PARTS); i < end; i++) {
            sum += (double)args->values[i] * args->values[i];
        }
        parts[part] = sum;
    }
    *args->sum = 0;
    for (int part = 0; part < PARTS; part++) {
        *args->sum += parts[part];
    }
}

static void clip(UNUSED Stream *stream, const ClipArgs *args) {
    clip_item(args, 0);
}

const OptimOps optim_cpu_ops = {OPTIM_OPS(OP_ENTRY)};
