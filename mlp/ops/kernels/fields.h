// The bodies of the ops that read a row's vectors, for every device.
#pragma once

#include "mlp/ops/kernels/cells.h"

// Where a vector begins among the values.
PORTABLE size_t field_start(const FieldVectors *vectors, int row, int field) {
    size_t number = (size_t)row * (size_t)vectors->fields + (size_t)field;
    return (vectors->index ? (size_t)vectors->index[number] : number) * (size_t)vectors->stride;
}

PORTABLE size_t field_place(const FieldVectors *vectors, int row, int place) {
    return vectors->index ? field_start(vectors, row, place / vectors->stride) +
                                (size_t)(place % vectors->stride)
                          : field_start(vectors, row, 0) + (size_t)place;
}

PORTABLE Float8 select_eight(const SelectArgs *args, int row, const int32_t *map) {
    bool aligned_run = map[0] % 8 == 0;
    for (int i = 1; i < 8; i++) {
        aligned_run &= map[i] == map[0] + i;
    }
    if (aligned_run) {
        return float8_load(args->from.values, args->grid.type,
                           field_place(&args->from, row, map[0]));
    }
    Float8 values;
    for (int i = 0; i < 8; i++) {
        values.v[i] = map[i] < 0 ? 0
                                 : typed_load(args->from.values, args->grid.type,
                                              field_place(&args->from, row, map[i]));
    }
    return values;
}

PORTABLE void select_columns_cell(const SelectArgs *args, int row, int column) {
    Grid whole = {.rows = args->grid.rows, .width = args->pitch, .type = args->grid.type};
    int in_map = args->first + column - args->map_first;
    cell_deliver(&args->to, whole, row, args->first + column,
                 in_map >= 0 && in_map < args->mapped ? select_eight(args, row, args->map + in_map)
                                                      : float8_zero());
}

PORTABLE Float8 fm_field(const FmArgs *args, int row, int field, int column) {
    return float8_load(args->input.values, args->grid.type,
                       field_start(&args->input, row, field) + (size_t)column);
}

// Each field times the sum of those before it gives the pairs, without the cancellation in
// (sum of E)^2 - sum of E^2.
PORTABLE void fm_forward_cell(const FmArgs *args, int row, int column) {
    Float8 sum = float8_zero(), pairs = float8_zero();
    for (int field = 0; field < args->input.fields; field++) {
        Float8 x = fm_field(args, row, field, column);
        pairs = float8_add_scaled(pairs, 1, times(sum, x));
        sum = float8_add_scaled(sum, 1, x);
    }
    EACH_OF_8(i) {
        sum.v[i] = column + i < args->pairs ? pairs.v[i] : sum.v[i];
    }
    cell_store(args->grid, args->output, row, column, sum);
}

PORTABLE void fm_backward_cell(const FmArgs *args, int row, int column) {
    int fields = args->input.fields;
    Float8 sum = float8_zero(), g = cell_load(args->grid, args->gradient, row, column);
    for (int field = 0; field < fields; field++) {
        sum = float8_add_scaled(sum, 1, fm_field(args, row, field, column));
    }
    for (int field = 0; field < fields; field++) {
        Float8 x = fm_field(args, row, field, column);
        EACH_OF_8(i) {
            x.v[i] = column + i < args->pairs ? g.v[i] * (sum.v[i] - x.v[i]) : g.v[i];
        }
        cell_deliver(&args->to, args->grid, row * fields + field, column, x);
    }
}
