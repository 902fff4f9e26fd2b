// The update rules, written once for dense weights and embedding rows on every device.
#pragma once

#include "runtime/base/numeric.h"

typedef enum OptimizerKind {
    OPTIMIZER_SGD,
    OPTIMIZER_MOMENTUM,
    OPTIMIZER_ADAGRAD,
    OPTIMIZER_ROWWISE_ADAGRAD, // one accumulator a row; on dense weights it is Adagrad
    OPTIMIZER_ADAM,
    OPTIMIZER_FTRL,
} OptimizerKind;

typedef struct Optimizer {
    OptimizerKind kind;
    float eps, momentum, beta1, beta2, weight_decay;
    float l1, l2, beta; // FTRL's
} Optimizer;

// The learning rate and bias corrections of one step.
typedef struct Rate {
    float lr;
    float debias1, debias2; // Adam's 1 / (1 - beta^t)
} Rate;

// Values of state that the rule keeps for each weight. Row-wise Adagrad keeps one a row instead.
PORTABLE int optimizer_state_count(OptimizerKind kind) {
    return kind == OPTIMIZER_SGD ? 0 : kind == OPTIMIZER_ADAM || kind == OPTIMIZER_FTRL ? 2 : 1;
}

PORTABLE float optimizer_initial_state(OptimizerKind kind, int which) {
    return kind == OPTIMIZER_FTRL && which == 0 ? 0.1F : 0.0F;
}

// The gradient that a rule sees: the loss's, scaled by clipping, plus weight decay.
PORTABLE float optimizer_gradient(const Optimizer *o, float scale, float w, float g) {
    return scale * g + o->weight_decay * w;
}

// value / (sqrt(squares) + eps). The GPU takes its quick instructions, which are within two units
// in the last place: the exact ones would bound the rows' update.
PORTABLE float optimizer_normalised(const Optimizer *o, float value, float squares) {
#ifdef __CUDA_ARCH__
    float root, quotient;
    asm("sqrt.approx.f32 %0, %1;" : "=f"(root) : "f"(squares));
    asm("div.full.f32 %0, %1, %2;" : "=f"(quotient) : "f"(value), "f"(root + o->eps));
    return quotient;
#else
    return value / (sqrtf(squares) + o->eps);
#endif
}

// Adagrad's step, given the accumulator that already includes this gradient.
PORTABLE float optimizer_adagrad_step(const Optimizer *o, Rate rate, float w, float g, float sum) {
    float change = optimizer_normalised(o, rate.lr * g, sum);
    return g == 0.0F ? w : w - change;
}

PORTABLE float optimizer_ftrl(const Optimizer *o, Rate rate, float w, float g, float *n, float *z) {
    if (rate.lr == 0.0F) { // a schedule has ended, and the formula divides by the rate
        return w;
    }
    float root = sqrtf(*n + g * g);
    *z += g - w * (root - sqrtf(*n)) / rate.lr;
    *n += g * g;
    float shrunk = copysignf(o->l1, *z) - *z;
    return fabsf(*z) <= o->l1 ? 0.0F : shrunk / ((o->beta + root) / rate.lr + o->l2);
}

// Returns the new weight, and updates as much of the state s0, s1 as the rule keeps. `g` comes
// from optimizer_gradient. Pass `kind` as a constant, so that the choice is made outside the loop.
PORTABLE float optimizer_apply(OptimizerKind kind, const Optimizer *o, Rate rate, float w, float g,
                               float *s0, float *s1) {
    switch (kind) {
    case OPTIMIZER_MOMENTUM:
        *s0 = o->momentum * *s0 + g;
        return w - rate.lr * *s0;
    case OPTIMIZER_ADAGRAD:
    case OPTIMIZER_ROWWISE_ADAGRAD:
        *s0 += g * g;
        return optimizer_adagrad_step(o, rate, w, g, *s0);
    case OPTIMIZER_ADAM: {
        *s0 = o->beta1 * *s0 + (1.0F - o->beta1) * g;
        *s1 = o->beta2 * *s1 + (1.0F - o->beta2) * g * g;
        float change = optimizer_normalised(o, rate.lr * (*s0 * rate.debias1), *s1 * rate.debias2);
        return *s0 == 0.0F ? w : w - change;
    }
    case OPTIMIZER_FTRL:
        return optimizer_ftrl(o, rate, w, g, s0, s1);
    default:
        return w - rate.lr * g;
    }
}
