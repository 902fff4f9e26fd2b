// The bodies of the optimizer's ops, for every device.
#pragma once

#include "optim/ops.h"
#include "runtime/base/float8.h"

// Calls CALL(kind) with the kind as a constant.
#define OPTIMIZER_DISPATCH(kind, CALL)   \
    switch (kind) {                      \
    case OPTIMIZER_SGD:                  \
        CALL(OPTIMIZER_SGD);             \
        break;                           \
    case OPTIMIZER_MOMENTUM:             \
        CALL(OPTIMIZER_MOMENTUM);        \
        break;                           \
    case OPTIMIZER_ADAGRAD:              \
        CALL(OPTIMIZER_ADAGRAD);         \
        break;                           \
    case OPTIMIZER_ROWWISE_ADAGRAD:      \
        CALL(OPTIMIZER_ROWWISE_ADAGRAD); \
        break;                           \
    case OPTIMIZER_ADAM:                 \
        CALL(OPTIMIZER_ADAM);            \
        break;                           \
    case OPTIMIZER_FTRL:                 \
        CALL(OPTIMIZER_FTRL);            \
        break;                           \
    }

// Tests two floats at a time: adding one to the exponent of an infinity or a NaN, which is all
// ones, carries into the sign bit.
PORTABLE bool float8_is_finite(Float8 values) {
    uint64_t pairs[4], carries = 0;
    memcpy(pairs, values.v, sizeof pairs);
    for (int i = 0; i < 4; i++) {
        carries |= (pairs[i] & 0x7f8000007f800000ULL) + 0x0080000000800000ULL;
    }
    return (carries & 0x8000000080000000ULL) == 0;
}

// Updates eight weights from the results of optimizer_gradient, and their state at state0 and
// state1.
PORTABLE Float8 optimizer_apply_float8(OptimizerKind kind, const Optimizer *optimizer, Rate rate,
                                       Float8 w, Float8 g, float *state0, float *state1) {
    int kept = optimizer_state_count(kind);
    Float8 s0 = kept > 0 ? float8_load(state0, TYPE_F32, 0) : float8_zero();
    Float8 s1 = kept > 1 ? float8_load(state1, TYPE_F32, 0) : float8_zero();
    EACH_OF_8(i) {
        w.v[i] = optimizer_apply(kind, optimizer, rate, w.v[i], g.v[i], &s0.v[i], &s1.v[i]);
    }
    if (kept > 0) {
        float8_store(state0, TYPE_F32, 0, s0);
    }
    if (kept > 1) {
        float8_store(state1, TYPE_F32, 0, s1);
    }
    return w;
}

// The dense weights that are updated together: a vector on a CPU, and on a GPU four, so that a
// warp's accesses are contiguous.
#ifdef __CUDACC__
enum { DENSE_PIECE = 4 };
#define dense_load(array, at) float8_load_four(array, at)
#define dense_store float8_store_four
#else
enum { DENSE_PIECE = 8 };
#define dense_load(array, at) float8_load(array, TYPE_F32, at)
#define dense_store float8_store
#endif

typedef struct DensePiece {
    Float8 w, s0, s1;
} DensePiece;

PORTABLE DensePiece dense_piece_at(OptimizerKind kind, const DenseUpdateArgs *args, size_t at) {
    int kept = optimizer_state_count(kind);
    DensePiece piece = {dense_load(args->weights, at),
                        kept > 0 ? dense_load(args->state[0], at) : float8_zero(),
                        kept > 1 ? dense_load(args->state[1], at) : float8_zero()};
    return piece;
}

PORTABLE void dense_piece_update(OptimizerKind kind, const DenseUpdateArgs *args, size_t at,
                                 DensePiece piece, Float8 g) {
    int kept = optimizer_state_count(kind);
    Float8 w = piece.w, s0 = piece.s0, s1 = piece.s1;
    float scale = args->step->gradient_scale;
    Rate rate = args->step->dense;
    UNROLL for (int i = 0; i < DENSE_PIECE; i++) {
        float seen = optimizer_gradient(&args->optimizer, scale, w.v[i], g.v[i]);
        w.v[i] = optimizer_apply(kind, &args->optimizer, rate, w.v[i], seen, &s0.v[i], &s1.v[i]);
    }
    dense_store(args->weights, TYPE_F32, at, w);
    if (kept > 0) {
        dense_store(args->state[0], TYPE_F32, at, s0);
    }
    if (kept > 1) {
        dense_store(args->state[1], TYPE_F32, at, s1);
    }
    if (args->weights_bf16) {
        dense_store(args->weights_bf16, TYPE_BF16, at, w);
    }
    if (!float8_is_finite(w)) {
        args->step->bad_weight = 1;
    }
}

PORTABLE void dense_update_at(OptimizerKind kind, const DenseUpdateArgs *args, size_t at) {
    dense_piece_update(kind, args, at, dense_piece_at(kind, args, at),
                       dense_load(args->gradient, at));
}

PORTABLE void begin_step_item(const BeginStepArgs *args, UNUSED int64_t unused) {
    if (args->previous) {
        *args->previous = *args->step;
    }
    *args->step = args->next;
}

PORTABLE void clip_item(const ClipArgs *args, UNUSED int64_t unused) {
    const double *norms = args->step->squared_norms;
    double scale = args->max_norm / (sqrt(norms[NORM_DENSE] + norms[NORM_EMBEDDING]) + 1e-6);
    args->step->gradient_scale = scale >= 1.0 ? 1.0F : (float)scale;
}
