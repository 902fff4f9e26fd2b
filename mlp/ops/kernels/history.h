// The bodies of the ops that pool a history by attention, for every device. A row's tokens are
// summed in their order, so its result does not depend on the rest of the batch.
#pragma once

#include "mlp/ops/kernels/fields.h"
#include "mlp/ops/kernels/interaction.h"

PORTABLE const void *token_vector(const HistoryTokens *history, Type type, int token) {
    return (const char *)history->vectors.values +
           field_start(&history->vectors, token, 0) * type_size(type);
}

// A row of a matrix that has the grid's type and another width.
PORTABLE const void *row_at_width(Grid grid, int width, const void *matrix, int row) {
    grid.width = features_stride(width);
    return row_of(grid, matrix, row);
}

enum { PAIR_QUERY, PAIR_TOKEN, PAIR_DIFFERENCE, PAIR_PRODUCT, PAIR_PARTS };

PORTABLE float pair_part(int part, float q, float h) {
    return part == PAIR_QUERY        ? q
           : part == PAIR_TOKEN      ? h
           : part == PAIR_DIFFERENCE ? q - h
                                     : q * h;
}

PORTABLE Float8 pair_eight(const HistoryPairsArgs *args, const void *query, const void *vector,
                           int column) {
    Type type = args->grid.type;
    int part = column / args->dim, at = column % args->dim;
    Float8 values = float8_zero();
    if (args->dim % 8 == 0) {
        Float8 q = float8_load(query, type, (size_t)at), h = float8_load(vector, type, (size_t)at);
        EACH_OF_8(i) {
            values.v[i] = pair_part(part, q.v[i], h.v[i]);
        }
        return values;
    }
    for (int i = 0; i < 8; i++) {
        values.v[i] = part < PAIR_PARTS ? pair_part(part, typed_load(query, type, (size_t)at),
                                                    typed_load(vector, type, (size_t)at))
                                        : 0;
        at = at + 1 < args->dim ? at + 1 : 0;
        part += at == 0;
    }
    return values;
}

PORTABLE void history_pairs_cell(const HistoryPairsArgs *args, int token, int column) {
    int row = args->history.rows[token];
    cell_store(args->grid, args->output, token, column,
               row < 0 ? float8_zero()
                       : pair_eight(args, row_at_width(args->grid, args->dim, args->queries, row),
                                    token_vector(&args->history, args->grid.type, token), column));
}

// Of one of the four parts, with zeros from `dim` on.
PORTABLE Float8 pair_gradient(const HistoryPairsArgs *args, int token, int part, int column) {
    return load_some(row_at_width(args->grid, PAIR_PARTS * args->dim, args->gradient, token),
                     args->grid.type, part * args->dim + column, (part + 1) * args->dim);
}

// The gradient of q or of h, which is the part `own`, given the values of the other.
PORTABLE Float8 pair_backward(const HistoryPairsArgs *args, int token, int column, int own,
                              const void *other) {
    Float8 sum =
        float8_add_scaled(pair_gradient(args, token, own, column), own == PAIR_QUERY ? 1.0F : -1.0F,
                          pair_gradient(args, token, PAIR_DIFFERENCE, column));
    return float8_add_scaled(sum, 1,
                             times(pair_gradient(args, token, PAIR_PRODUCT, column),
                                   float8_load(other, args->grid.type, (size_t)column)));
}

PORTABLE void history_pairs_backward_cell(const HistoryPairsArgs *args, int token, int column) {
    int row = args->history.rows[token];
    cell_deliver(&args->to, args->grid, token, column,
                 row < 0 || column >= args->dim
                     ? float8_zero()
                     : pair_backward(args, token, column, PAIR_TOKEN,
                                     row_at_width(args->grid, args->dim, args->queries, row)));
}

PORTABLE void history_query_backward_cell(const HistoryPairsArgs *args, int row, int column) {
    const HistoryTokens *history = &args->history;
    Float8 sum = float8_zero();
    for (int token = history->offsets[row], end = history->offsets[row + 1]; token < end; token++) {
        sum = float8_add_scaled(sum, 1,
                                pair_backward(args, token, column, PAIR_QUERY,
                                              token_vector(history, args->grid.type, token)));
    }
    cell_deliver(&args->to, args->grid, row, column, sum);
}

PORTABLE float token_score(const HistoryPoolArgs *args, int token) {
    return typed_load(args->scores, args->grid.type, 8 * (size_t)token);
}

PORTABLE void history_softmax_cell(const HistoryPoolArgs *args, int row, UNUSED int column) {
    int first = args->history.offsets[row], end = args->history.offsets[row + 1];
    float largest = -INFINITY, sum = 0;
    for (int token = first; token < end; token++) {
        largest = MAX(largest, token_score(args, token));
    }
    for (int token = first; token < end; token++) {
        args->weights[token] = expf(token_score(args, token) - largest);
        sum += args->weights[token];
    }
    for (int token = first; token < end; token++) {
        args->weights[token] /= sum;
    }
}

PORTABLE Float8 token_load(const HistoryPoolArgs *args, int token, int column) {
    return float8_load(token_vector(&args->history, args->grid.type, token), args->grid.type,
                       (size_t)column);
}

PORTABLE void history_pool_cell(const HistoryPoolArgs *args, int row, int column) {
    const int32_t *offsets = args->history.offsets;
    Float8 sum = float8_zero();
    for (int token = offsets[row], end = offsets[row + 1]; token < end; token++) {
        sum = float8_add_scaled(sum, args->weights[token], token_load(args, token, column));
    }
    cell_store(args->grid, args->output, row, column, sum);
}

PORTABLE void history_pool_backward_cell(const HistoryPoolArgs *args, int token, int column) {
    int row = args->history.rows[token];
    cell_deliver(&args->to, args->grid, token, column,
                 row < 0 ? float8_zero()
                         : float8_add_scaled(float8_zero(), args->weights[token],
                                             cell_load(args->grid, args->gradient, row, column)));
}

// A score's gradient is its weight times the output's gradient along (vector - output).
PORTABLE void history_score_backward_cell(const HistoryPoolArgs *args, int token, int column) {
    int row = args->history.rows[token];
    Grid pooled = {.rows = 0, .width = args->history.vectors.stride, .type = args->grid.type};
    Float8 sums = float8_zero(), result = float8_zero();
    for (int at = 0; row >= 0 && at < pooled.width; at += 8) {
        Float8 away = float8_add_scaled(token_load(args, token, at), -1,
                                        cell_load(pooled, args->output, row, at));
        sums = float8_add_scaled(sums, 1, times(away, cell_load(pooled, args->gradient, row, at)));
    }
    for (int i = 0; i < 8; i++) {
        result.v[0] += sums.v[i];
    }
    result.v[0] *= row < 0 ? 0 : args->weights[token];
    cell_deliver(&args->to, args->grid, token, column, result);
}
