// The formulas of the losses, for every device.
#pragma once

#include "mlp/ops/kernels/cells.h"

PORTABLE bool target_known(const Targets *targets, int row) {
    return targets->labels && !isnan(targets->labels[(size_t)row * (size_t)targets->label_pitch]);
}

// These two are 0 for a row without a label.
PORTABLE float target_label(const Targets *targets, int row) {
    return target_known(targets, row) ? targets->labels[(size_t)row * (size_t)targets->label_pitch]
                                      : 0;
}

PORTABLE float target_scale(const Targets *targets, int row) {
    return target_known(targets, row)
               ? targets->scale * (targets->weight ? targets->weight[row] : 1.0F)
               : 0;
}

// The weights that give z.
PORTABLE Float8 head_weights(const HeadArgs *args, int column) {
    Float8 w = column_load(args->weights, column);
    return args->logits == 1
               ? w
               : float8_add_scaled(column_load(args->weights + args->grid.width, column), -1, w);
}

// A row's loss at z, its derivative, and the label that z predicts.
typedef struct RowLoss {
    float loss, derivative, predicted;
} RowLoss;

PORTABLE RowLoss row_loss(const HeadArgs *args, float z, float label) {
    if (args->unit) {
        RowLoss squared = {(z - label) * (z - label), 2 * (z - label), z};
        return squared;
    }
    float small = expf(-fabsf(z)), probability = (z >= 0 ? 1 : small) / (1 + small);
    RowLoss entropy = {fmaxf(z, 0) - z * label + log1pf(small), probability - label, probability};
    return entropy;
}

PORTABLE void store_logit_gradient(const HeadArgs *args, void *to, int row, float derivative) {
    Float8 of_logits = {
        {args->logits == 1 ? derivative : -derivative, args->logits == 1 ? 0 : derivative}};
    float8_store(to, args->grid.type, 8 * (size_t)row, of_logits);
}

// `product` is the row times head_weights.
PORTABLE void head_finish(const HeadArgs *args, int row, float product) {
    const float *bias = args->bias;
    float own = product + (!bias ? 0 : args->logits == 1 ? bias[0] : bias[1] - bias[0]);
    float other = args->other ? args->other[row] : 0, unit = args->unit ? *args->unit : 1;
    float z = args->mean ? (own + other) / 2 : own + other;
    if (!args->training) {
        args->results[row] = z * unit;
        return;
    }
    float scale = target_scale(&args->targets, row);
    RowLoss whole = row_loss(args, z, target_label(&args->targets, row) / unit);
    if (args->mean) {
        RowLoss first = row_loss(args, own, whole.predicted);
        RowLoss second = row_loss(args, other, whole.predicted);
        store_logit_gradient(args, args->other_gradient, row,
                             scale * (whole.derivative / 2 + second.derivative));
        whole.loss += first.loss + second.loss;
        whole.derivative = whole.derivative / 2 + first.derivative;
    }
    args->results[row] = scale * whole.loss;
    store_logit_gradient(args, args->logit_gradient, row, scale * whole.derivative);
}

// Whether the op `head` goes on to the input's gradient.
PORTABLE bool head_delivers(const HeadArgs *args) {
    return args->training && args->to.values && !args->to.accumulate;
}

// Of the row's loss by z, after head_finish.
PORTABLE float head_derivative(const HeadArgs *args, int row) {
    return typed_load(args->logit_gradient, args->grid.type,
                      8 * (size_t)row + (size_t)args->logits - 1);
}

PORTABLE void head_backward_cell(const HeadArgs *args, int row, int column) {
    cell_deliver(
        &args->to, args->grid, row, column,
        float8_add_scaled(float8_zero(), head_derivative(args, row), head_weights(args, column)));
}

PORTABLE void total_store(const TotalArgs *args, float sum) {
    *args->total = sum + (args->accumulate ? *args->total : 0);
    if (args->part) {
        *args->part = sum;
    }
}

#define NO_LOGIT (-3.4e38F) // finite, so that differences with it are never NaN

PORTABLE SoftmaxPart softmax_merge(SoftmaxPart a, SoftmaxPart b) {
    bool b_wins = b.largest > a.largest || (b.largest == a.largest && b.best < a.best);
    SoftmaxPart high = b_wins ? b : a, low = b_wins ? a : b;
    high.sum += low.sum * expf(low.largest - high.largest);
    high.label_logit += low.label_logit;
    return high;
}

PORTABLE SoftmaxPart softmax_whole(const SoftmaxArgs *args, int row) {
    SoftmaxPart whole = args->parts[row];
    for (int rank = 1; rank < args->ranks; rank++) {
        whole = softmax_merge(whole, args->parts[(size_t)rank * (size_t)args->rows + (size_t)row]);
    }
    return whole;
}

PORTABLE float softmax_loss(SoftmaxPart whole) {
    return logf(whole.sum) + (whole.largest - whole.label_logit);
}

// The label's column on this rank, which may lie outside its classes.
PORTABLE int softmax_label(const SoftmaxArgs *args, int row) {
    return (target_known(&args->targets, row) ? (int)target_label(&args->targets, row) : -1) -
           args->first_class;
}

PORTABLE void softmax_store_part(const SoftmaxArgs *args, int row, SoftmaxPart part) {
    int label = softmax_label(args, row);
    bool here = label >= 0 && label < args->classes;
    part.label_logit = here ? args->logits[(size_t)row * (size_t)args->pitch + (size_t)label] : 0;
    args->parts[(size_t)args->rank * (size_t)args->rows + (size_t)row] = part;
}

PORTABLE bool comes_before(float logit, int column, float label_logit, int label) {
    return logit > label_logit || (logit == label_logit && column < label);
}

PORTABLE void class_scores_item(const ClassScoresArgs *args, int64_t i) {
    int row = args->first_row + (int)i;
    SoftmaxPart whole = softmax_whole(&args->softmax, row);
    bool labelled = target_known(&args->softmax.targets, row);
    float *scores = args->scores + i * CLASS_SCORE_COLUMNS;
    scores[SCORE_CLASS] = whole.best;
    scores[SCORE_PROBABILITY] = 1 / whole.sum;
    scores[SCORE_LOSS] = labelled ? softmax_loss(whole) : 0;
    scores[SCORE_LABEL_RANK] = labelled ? args->softmax.results[row] : 0;
}
