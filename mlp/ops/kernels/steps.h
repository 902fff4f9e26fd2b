// The ops that stand for several others, done as those: for a device or a shape that has no kernel
// for the whole.
#pragma once

#include "mlp/ops/ops.h"

static inline void matmul_chain_in_steps(const MlpOps *ops, Stream *stream,
                                         const MatmulChainArgs *args) {
    for (int i = 0; i < args->count; i++) {
        ops->matmul(stream, &args->products[i]);
    }
}

static inline void batch_norm_in_steps(const MlpOps *ops, Stream *stream,
                                       const BatchNormArgs *args) {
    ops->moments(stream, &args->moments);
    ops->normalize(stream, &args->normalize);
    ops->activate(stream, &args->activate);
}

static inline void batch_norm_backward_in_steps(const MlpOps *ops, Stream *stream,
                                                const NormBackwardArgs *args) {
    ops->gradient_moments(stream, args);
    ops->norm_backward(stream, args);
}
