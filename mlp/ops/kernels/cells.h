// The bodies of the ops that sweep a matrix, for every device. A body handles the eight columns
// from `column` on in one row.
#pragma once

#include "mlp/ops/ops.h"
#include "runtime/base/float8.h"
#include "runtime/base/random.h"

#define NORM_EPSILON 1e-5 // and the momentum, as in torch.nn.BatchNorm1d
#define NORM_MOMENTUM 0.1

PORTABLE Float8 cell_load(Grid grid, const void *matrix, int row, int column) {
    return float8_load(matrix, grid.type, (size_t)row * (size_t)grid.width + (size_t)column);
}

PORTABLE void cell_store(Grid grid, void *matrix, int row, int column, Float8 values) {
    float8_store(matrix, grid.type, (size_t)row * (size_t)grid.width + (size_t)column, values);
}

PORTABLE Float8 column_load(const float *vector, int column) {
    return float8_load(vector, TYPE_F32, (size_t)column);
}

PORTABLE Float8 times(Float8 a, Float8 b) {
    EACH_OF_8(i) {
        a.v[i] *= b.v[i];
    }
    return a;
}

PORTABLE Float8 masked(Float8 gradient, Float8 output, float scale) {
    EACH_OF_8(i) {
        gradient.v[i] = output.v[i] > 0 ? scale * gradient.v[i] : 0;
    }
    return gradient;
}

PORTABLE Float8 mask_cell(Mask mask, Grid grid, int row, int column, Float8 gradient) {
    return mask.output ? masked(gradient, cell_load(grid, mask.output, row, column), mask.scale)
                       : gradient;
}

PORTABLE void cell_deliver(const CellDestination *to, Grid grid, int row, int column,
                           Float8 values) {
    if (!to->values) {
        return;
    }
    if (to->accumulate) {
        values = float8_add_scaled(values, 1, cell_load(grid, to->values, row, column));
    }
    cell_store(grid, to->values, row, column, mask_cell(to->mask, grid, row, column, values));
}

PORTABLE void convert_cell(const ConvertArgs *args, int row, int column) {
    Float8 values;
    size_t first = (size_t)row * (size_t)args->columns + (size_t)column;
    for (int i = 0; i < 8; i++) {
        values.v[i] = column + i < args->columns
                          ? typed_load(args->from, args->from_type, first + (size_t)i)
                          : 0;
    }
    cell_store(args->grid, args->to, row, column, values);
}

PORTABLE Float8 normalised(const Norm *norm, Float8 x, int column) {
    Float8 mean = column_load(norm->mean, column),
           inverse = column_load(norm->inverse_deviation, column);
    EACH_OF_8(i) {
        x.v[i] = (x.v[i] - mean.v[i]) * inverse.v[i];
    }
    return x;
}

// A unit is dropped if its 16 random bits are below the threshold.
PORTABLE Float8 dropped_out(Float8 x, float rate, uint64_t seed, uint64_t where) {
    uint64_t low = hash_pair(seed, where), high = hash_mix(low);
    uint32_t threshold = (uint32_t)(rate * 65536);
    float scale = 1 / (1 - rate);
    EACH_OF_8(i) {
        uint32_t bits = (uint32_t)((i < 4 ? low : high) >> (i % 4 * 16)) & 0xffffU;
        x.v[i] = bits < threshold ? 0 : x.v[i] * scale;
    }
    return x;
}

PORTABLE void activate_cell(const ActivateArgs *args, int row, int column) {
    Float8 x = cell_load(args->grid, args->input, row, column);
    if (args->norm.weight) {
        Float8 weight = column_load(args->norm.weight, column),
               bias = column_load(args->norm.bias, column);
        x = normalised(&args->norm, x, column);
        EACH_OF_8(i) {
            float y = x.v[i] * weight.v[i] + bias.v[i];
            x.v[i] = y < 0 ? 0 : y;
        }
    }
    if (args->dropout > 0) {
        x = dropped_out(x, args->dropout, args->seed + (uint64_t)args->step->number,
                        (uint64_t)(args->first_row + row) << 32 | (uint32_t)column);
    }
    cell_store(args->grid, args->output, row, column, x);
}

// An op that sums over its rows adds up `value` and `value` x `factor`, in fp32 or fp64. Its
// name_sums stores the results for a column.
typedef struct Terms {
    Float8 value, factor;
} Terms;

PORTABLE Terms moments_cell(const MomentsArgs *args, int row, int column) {
    Float8 x = cell_load(args->grid, args->input, row, column);
    Terms terms = {.value = x, .factor = x};
    return terms;
}

PORTABLE void moments_sums(const MomentsArgs *args, int column, double values, double products) {
    args->moments[column] = values;
    args->moments[args->grid.width + column] = products;
}

PORTABLE Terms gradient_moments_cell(const NormBackwardArgs *args, int row, int column) {
    Float8 x = cell_load(args->grid, args->input, row, column);
    Terms terms = {.value = cell_load(args->grid, args->gradient, row, column),
                   .factor = normalised(&args->norm, x, column)};
    return terms;
}

PORTABLE void gradient_moments_sums(const NormBackwardArgs *args, int column, double values,
                                    double products) {
    args->bias_gradient[column] = args->moments[column] = (float)values;
    args->weight_gradient[column] = args->moments[args->grid.width + column] = (float)products;
}

PORTABLE void normalize_item(const NormalizeArgs *args, int64_t column) {
    const Norm *norm = &args->norm;
    double mean = norm->running_mean[column], variance = norm->running_variance[column];
    if (args->moments) {
        double old_mean = mean, old_variance = variance, rows = args->rows;
        mean = args->moments[column] / rows;
        variance = fmax(args->moments[args->width + column] / rows - mean * mean, 0.0);
        double unbiased = rows > 1 ? variance * rows / (rows - 1) : old_variance;
        norm->running_mean[column] = (float)(old_mean + NORM_MOMENTUM * (mean - old_mean));
        norm->running_variance[column] =
            (float)(old_variance + NORM_MOMENTUM * (unbiased - old_variance));
    }
    norm->mean[column] = (float)mean;
    norm->inverse_deviation[column] = (float)(1 / sqrt(variance + NORM_EPSILON));
}

PORTABLE void norm_backward_cell(const NormBackwardArgs *args, int row, int column) {
    const Norm *norm = &args->norm;
    Float8 g = cell_load(args->grid, args->gradient, row, column);
    Float8 x = normalised(norm, cell_load(args->grid, args->input, row, column), column);
    Float8 scale =
        times(column_load(norm->weight, column), column_load(norm->inverse_deviation, column));
    Float8 of_g = column_load(args->moments, column),
           of_gx = column_load(args->moments, args->grid.width + column);
    float share = 1.0F / (float)args->global_rows;
    EACH_OF_8(i) {
        g.v[i] = scale.v[i] * (g.v[i] - share * (of_g.v[i] + x.v[i] * of_gx.v[i]));
    }
    cell_store(args->grid, args->gradient, row, column, g);
}
