// The bodies of the ops in which one value scales another, for every device.
#pragma once

#include "mlp/ops/kernels/interaction.h"

PORTABLE Float8 multiply_factor(const MultiplyArgs *args, int row, int column) {
    Float8 b = cell_load(args->grid, args->b, row, column);
    for (int i = 0; args->gate && i < 8; i++) {
        b.v[i] = 2 / (1 + expf(-b.v[i]));
    }
    return b;
}

PORTABLE void multiply_cell(const MultiplyArgs *args, int row, int column) {
    Float8 a = cell_load(args->grid, args->a, row, column);
    cell_store(args->grid, args->output, row, column, times(a, multiply_factor(args, row, column)));
}

PORTABLE void multiply_backward_cell(const MultiplyArgs *args, int row, int column) {
    Float8 g = cell_load(args->grid, args->gradient, row, column);
    Float8 factor = multiply_factor(args, row, column);
    Float8 of_b = times(g, cell_load(args->grid, args->a, row, column));
    EACH_OF_8(i) {
        of_b.v[i] *= args->gate ? factor.v[i] * (1 - factor.v[i] / 2) : 1;
    }
    cell_deliver(&args->to[0], args->grid, row, column, times(g, factor));
    cell_deliver(&args->to[1], args->grid, row, column, of_b);
}

// For eight columns of a row, the values at the same places in the other half.
PORTABLE Float8 other_half(const SelfProductArgs *args, const void *matrix, int row, int column) {
    const void *values = row_of(args->grid, matrix, row);
    int half = args->half;
    if (half % 8 == 0) {
        return float8_load(values, args->grid.type, (size_t)((column + half) % (2 * half)));
    }
    Float8 other;
    for (int i = 0; i < 8; i++) {
        int at = column + i;
        other.v[i] = at < 2 * half ? typed_load(values, args->grid.type,
                                                (size_t)(at < half ? at + half : at - half))
                                   : 0;
    }
    return other;
}

PORTABLE void self_product_cell(const SelfProductArgs *args, int row, int column) {
    const void *source = args->gradient ? args->gradient : args->input;
    Float8 own = cell_load(args->grid, source, row, column);
    Float8 other = other_half(args, args->input, row, column);
    Float8 through = args->gradient ? other_half(args, source, row, column) : float8_zero();
    EACH_OF_8(i) {
        own.v[i] =
            column + i < args->half ? own.v[i] + through.v[i] * other.v[i] : own.v[i] * other.v[i];
    }
    cell_store(args->grid, args->output, row, column, own);
}

PORTABLE float gate_logit(const MixtureArgs *args, int row, int expert) {
    size_t first = (size_t)row * (size_t)features_stride(args->count);
    return typed_load(args->gate, args->grid.type, first + (size_t)expert);
}

// An expert's weight is exp(its logit - largest) x inverse_sum.
typedef struct GateSoftmax {
    float largest, inverse_sum;
} GateSoftmax;

PORTABLE GateSoftmax gate_softmax(const MixtureArgs *args, int row) {
    float largest = gate_logit(args, row, 0), sum = 0;
    for (int expert = 1; expert < args->count; expert++) {
        largest = MAX(largest, gate_logit(args, row, expert));
    }
    for (int expert = 0; expert < args->count; expert++) {
        sum += expf(gate_logit(args, row, expert) - largest);
    }
    GateSoftmax softmax = {.largest = largest, .inverse_sum = 1 / sum};
    return softmax;
}

PORTABLE float gate_weight(const MixtureArgs *args, GateSoftmax softmax, int row, int expert) {
    return expf(gate_logit(args, row, expert) - softmax.largest) * softmax.inverse_sum;
}

PORTABLE void mixture_cell(const MixtureArgs *args, int row, int column) {
    GateSoftmax softmax = gate_softmax(args, row);
    Float8 sum = float8_zero();
    for (int expert = 0; expert < args->count; expert++) {
        sum = float8_add_scaled(sum, gate_weight(args, softmax, row, expert),
                                cell_load(args->grid, args->experts[expert], row, column));
    }
    cell_store(args->grid, args->output, row, column, sum);
}

PORTABLE void mixture_backward_cell(const MixtureArgs *args, int row, int column) {
    GateSoftmax softmax = gate_softmax(args, row);
    Float8 g = cell_load(args->grid, args->gradient, row, column);
    for (int expert = 0; expert < args->count; expert++) {
        cell_deliver(&args->to[expert], args->grid, row, column,
                     float8_add_scaled(float8_zero(), gate_weight(args, softmax, row, expert), g));
    }
}

// An item is a row and an expert. Its logit's gradient is its weight times the output's gradient
// along (expert - output).
PORTABLE void mixture_gate_item(const MixtureArgs *args, int64_t item) {
    int row = (int)(item / args->count), expert = (int)(item % args->count);
    Float8 sums = float8_zero();
    for (int column = 0; column < args->grid.width; column += 8) {
        Float8 away = float8_add_scaled(cell_load(args->grid, args->experts[expert], row, column),
                                        -1, cell_load(args->grid, args->output, row, column));
        sums = float8_add_scaled(sums, 1,
                                 times(away, cell_load(args->grid, args->gradient, row, column)));
    }
    float sum = 0;
    for (int i = 0; i < 8; i++) {
        sum += sums.v[i];
    }
    typed_store(args->gate_gradient, args->grid.type,
                (size_t)row * (size_t)features_stride(args->count) + (size_t)expert,
                sum * gate_weight(args, gate_softmax(args, row), row, expert));
}
