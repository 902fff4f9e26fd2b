// Where the interactions find things, and the bodies of `cat`, for every device.
#pragma once

#include "mlp/ops/kernels/cells.h"

// The features are the bottom MLP's output, if there is one, and then the columns.
PORTABLE int feature_count(const InteractArgs *args) {
    return args->columns + (args->bottom_width > 0);
}

PORTABLE size_t vector_bytes(const InteractArgs *args, int width) {
    return (size_t)features_stride(width) * type_size(args->grid.type);
}

PORTABLE const char *feature_vector(const InteractArgs *args, int row, int feature) {
    int column = feature - (args->bottom_width > 0);
    if (column < 0) {
        return (const char *)args->bottom + (size_t)row * vector_bytes(args, args->bottom_width);
    }
    size_t index = (size_t)args->features.index[(int64_t)row * args->columns + column];
    return (const char *)args->features.vectors + index * vector_bytes(args, args->dim);
}

PORTABLE char *feature_gradient(const InteractArgs *args, int row, int feature) {
    int column = feature - (args->bottom_width > 0);
    if (column < 0) {
        return (char *)args->bottom_gradient + (size_t)row * vector_bytes(args, args->bottom_width);
    }
    size_t index = (size_t)((int64_t)row * args->columns + column);
    return (char *)args->features.gradient + index * vector_bytes(args, args->dim);
}

// Applies the mask of the matrix that a feature is, if it has one, to a cell of its gradient.
PORTABLE Float8 mask_feature(const InteractArgs *args, int row, int feature, int column,
                             Float8 gradient) {
    bool first = feature == 0 && args->bottom_width > 0;
    Grid grid = {.rows = args->grid.rows,
                 .width = features_stride(first ? args->bottom_width : args->dim),
                 .type = args->grid.type};
    return mask_cell(first ? args->masks[0] : args->masks[1], grid, row, column, gradient);
}

// The output column of the product of features i and j, for j below i + diagonal.
PORTABLE int pair_column(const InteractArgs *args, int i, int j) {
    return args->bottom_width + i * (args->diagonal ? i + 1 : i - 1) / 2 + j;
}

// How much of feature j is in the gradient of feature i.
PORTABLE float pair_weight(const InteractArgs *args, const void *row_gradient, int i, int j) {
    if (i == j && !args->diagonal) {
        return 0;
    }
    float g =
        typed_load(row_gradient, args->grid.type, (size_t)pair_column(args, MAX(i, j), MIN(i, j)));
    return i == j ? 2 * g : g;
}

PORTABLE const char *row_of(Grid grid, const void *matrix, int row) {
    return (const char *)matrix + (size_t)row * (size_t)grid.width * type_size(grid.type);
}

// Up to eight values from `first` on, below `end`, at any alignment, and then zeros.
PORTABLE Float8 load_some(const void *array, Type type, int first, int end) {
    if (first % 8 == 0 && first + 8 <= end) {
        return float8_load(array, type, (size_t)first);
    }
    Float8 o;
    for (int i = 0; i < 8; i++) {
        o.v[i] = first + i < end ? typed_load(array, type, (size_t)first + (size_t)i) : 0;
    }
    return o;
}

PORTABLE const char *cat_vector(const InteractArgs *args, int row, int feature) {
    return args->features.index || (feature == 0 && args->bottom_width > 0)
               ? feature_vector(args, row, feature)
               : (const char *)args->features.vectors + (size_t)row * vector_bytes(args, args->dim);
}

PORTABLE float cat_value(const InteractArgs *args, int row, int column) {
    int past = column - args->bottom_width;
    if (past >= args->columns * args->dim) {
        return 0;
    }
    int feature = past < 0 ? 0 : past / args->dim + (args->bottom_width > 0);
    return typed_load(cat_vector(args, row, feature), args->grid.type,
                      (size_t)(past < 0 ? column : past % args->dim));
}

PORTABLE int cat_cells(const InteractArgs *args) { // of a row
    return (args->columns ? args->grid.width : args->bottom_width) / 8;
}

PORTABLE void cat_forward_cell(const InteractArgs *args, int row, int column) {
    Float8 values;
    int past = column - args->bottom_width;
    if (past >= 0 && (args->dim | args->bottom_width) % 8 == 0) {
        const char *vector = cat_vector(args, row, past / args->dim + (args->bottom_width > 0));
        values = float8_load(vector, args->grid.type, (size_t)(past % args->dim));
    } else {
        for (int i = 0; i < 8; i++) {
            values.v[i] = cat_value(args, row, column + i);
        }
    }
    cell_store(args->grid, args->output, row, column, values);
}

// A row's pieces are the groups of the bottom's gradient, and then those of each column's.
PORTABLE int cat_pieces(const InteractArgs *args) {
    return (features_stride(args->bottom_width) + args->columns * features_stride(args->dim)) / 8;
}

PORTABLE void cat_backward_piece(const InteractArgs *args, int row, int piece) {
    Grid grid = args->grid;
    int past = 8 * piece - features_stride(args->bottom_width), stride = features_stride(args->dim);
    int feature = past < 0 ? 0 : past / stride + (args->bottom_width > 0);
    int within = past < 0 ? 8 * piece : past % stride;
    int begin = past < 0 ? 0 : args->bottom_width + past / stride * args->dim;
    int end = begin + (past < 0 ? args->bottom_width : args->dim);
    Float8 g = load_some(row_of(grid, args->gradient, row), grid.type, begin + within, end);
    g = mask_feature(args, row, feature, within, g);
    float8_store(feature_gradient(args, row, feature), grid.type, (size_t)within, g);
}
