#include "optim/kernels.h"
#include "runtime/base/vector.h"

enum { BLOCK = 8192 };

static void begin_step(UNUSED Stream *stream, const BeginStepArgs *args) {
    begin_step_item(args, 0);
}

VECTORISED static void update_span(DenseUpdateArgs args, int64_t first, int64_t end) {
#define UPDATE(kind)                                        \
    for (int64_t at = first; at < end; at += DENSE_PIECE) { \
        dense_update_at(kind, &args, (size_t)at);           \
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
