// The formulas of the losses, for every device.
#pragma once

#include "mlp/ops/kernels/cells.h"

PORTABLE float target_label(const Targets *targets, int row) {
    return targets->labels[(size_t)row * (size_t)targets->label_pitch];
}

PORTABLE float target_scale(const Targets *targets, int row) {
    return targets->inverse_rows * (targets->weight ? targets->weight[row] : 1.0F);
}

// The weights that give the log-odds of class 1.
PORTABLE Float8 head_weights(const HeadArgs *args, int column) {
    Float8 w = column_load(args->weights, column);
    return args->logits == 1
               ? w
               : float8_add_scaled(column_load(args->weights + args->grid.width, column), -1, w);
}

// `product` is the row times head_weights.
PORTABLE void head_finish(const HeadArgs *args, int row, float product) {
    float odds = product + (args->logits == 1 ? args->bias[0] : args->bias[1] - args->bias[0]);
    if (!args->training) {
        args->results[row] = odds;
        return;
    }
    float label = target_label(&args->targets, row), scale = target_scale(&args->targets, row);
    float small = expf(-fabsf(odds)), probability = (odds >= 0 ? 1 : small) / (1 + small);
    args->results[row] = scale * (fmaxf(odds, 0) - odds * label + log1pf(small));
    float derivative = scale * (probability - label);
    Float8 of_logits = {
        {args->logits == 1 ? derivative : -derivative, args->logits == 1 ? 0 : derivative}};
    float8_store(args->logit_gradient, args->grid.type, 8 * (size_t)row, of_logits);
}

PORTABLE void head_backward_cell(const HeadArgs *args, int row, int column) {
    Grid grid = args->grid;
    float derivative =
        typed_load(args->logit_gradient, grid.type, 8 * (size_t)row + (size_t)args->logits - 1);
    Float8 g = args->accumulate ? cell_load(grid, args->gradient, row, column) : float8_zero();
    g = float8_add_scaled(g, derivative, head_weights(args, column));
    cell_store(grid, args->gradient, row, column, mask_cell(args->mask, grid, row, column, g));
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
    return (args->targets.labels ? (int)target_label(&args->targets, row) : -1) - args->first_class;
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
    bool labelled = args->softmax.targets.labels != NULL;
    float *scores = args->scores + i * CLASS_SCORE_COLUMNS;
    scores[SCORE_CLASS] = whole.best;
    scores[SCORE_PROBABILITY] = 1 / whole.sum;
    scores[SCORE_LOSS] = labelled ? softmax_loss(whole) : 0;
    scores[SCORE_LABEL_RANK] = labelled ? args->softmax.results[row] : 0;
}
