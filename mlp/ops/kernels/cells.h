// The bodies of the ops that sweep a matrix, for every device. A body handles the eight columns
// from `column` on in one row, and returns what they add to the op's sums.
#pragma once

#include "mlp/ops/ops.h"
#include "runtime/base/float8.h"
#include "runtime/base/random.h"

#define NORM_EPSILON 1e-5 // and the momentum, as in torch.nn.BatchNorm1d
#define NORM_MOMENTUM 0.1

typedef struct Terms {
    Float8 first, second;
} Terms;

PORTABLE Terms terms_of(Float8 first, Float8 second) {
    Terms terms = {.first = first, .second = second};
    return terms;
}

PORTABLE Terms no_terms(void) {
    return terms_of(float8_zero(), float8_zero());
}

PORTABLE Float8 cell_load(Grid grid, const void *matrix, int row, int column) {
    return float8_load(matrix, grid.type, (size_t)row * (size_t)grid.width + (size_t)column);
}

PORTABLE void cell_store(Grid grid, void *matrix, int row, int column, Float8 values) {
    float8_store(matrix, grid.type, (size_t)row * (size_t)grid.width + (size_t)column, values);
}

PORTABLE Float8 column_load(const float *vector, int column) {
    return float8_load(vector, TYPE_F32, (size_t)column);
}

PORTABLE bool sums_wanted(const ColumnSums *sums) {
    return sums->first || sums->second || sums->both;
}

PORTABLE void sums_store(const ColumnSums *sums, int width, int column, double first,
                         double second) {
    if (sums->first) {
        sums->first[column] = (float)first;
    }
    if (sums->second) {
        sums->second[column] = (float)second;
    }
    if (sums->second_negated) {
        sums->second_negated[column] = (float)-second;
    }
    if (sums->both) {
        sums->both[column] = first;
        sums->both[width + column] = second;
    }
}

PORTABLE Float8 masked(Float8 gradient, Float8 output, float scale) {
    EACH_OF_8(i) {
        gradient.v[i] = output.v[i] > 0 ? scale * gradient.v[i] : 0;
    }
    return gradient;
}

PORTABLE Terms relu_backward_cell(const ReluBackwardArgs *args, int row, int column) {
    Float8 g = masked(cell_load(args->grid, args->gradient, row, column),
                      cell_load(args->grid, args->output, row, column), args->scale);
    cell_store(args->grid, args->gradient, row, column, g);
    return terms_of(g, float8_zero());
}

PORTABLE Terms sum_columns_cell(const SumColumnsArgs *args, int row, int column) {
    return terms_of(cell_load(args->grid, args->values, row, column), float8_zero());
}

PORTABLE Terms convert_cell(const ConvertArgs *args, int row, int column) {
    Float8 values;
    size_t first = (size_t)row * (size_t)args->columns + (size_t)column;
    for (int i = 0; i < 8; i++) {
        values.v[i] = column + i < args->columns
                          ? typed_load(args->from, args->from_type, first + (size_t)i)
                          : 0;
    }
    cell_store(args->grid, args->to, row, column, values);
    return no_terms();
}

PORTABLE Float8 normalised(const Norm *norm, Float8 x, int column) {
    Float8 mean = column_load(norm->mean, column),
           inverse = column_load(norm->inverse_deviation, column);
    EACH_OF_8(i) {
        x.v[i] = (x.v[i] - mean.v[i]) * inverse.v[i];
    }
    return x;
}

PORTABLE Terms activate_cell(const ActivateArgs *args, int row, int column) {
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
    if (args->dropout > 0) { // a unit is dropped if its 16 random bits are below the threshold
        uint64_t where = (uint64_t)(args->first_row + row) << 32 | (uint32_t)column;
        uint64_t low = hash_pair(args->seed + (uint64_t)args->step->number, where),
                 high = hash_mix(low);
        uint32_t threshold = (uint32_t)(args->dropout * 65536);
        float scale = 1 / (1 - args->dropout);
        EACH_OF_8(i) {
            uint32_t bits = (uint32_t)((i < 4 ? low : high) >> (i % 4 * 16)) & 0xffffU;
            x.v[i] = bits < threshold ? 0 : x.v[i] * scale;
        }
    }
    cell_store(args->grid, args->output, row, column, x);
    return no_terms();
}

PORTABLE Float8 times(Float8 a, Float8 b) {
    EACH_OF_8(i) {
        a.v[i] *= b.v[i];
    }
    return a;
}

// The GPU may not fuse this product with the sum that follows, as that would change models' bits.
PORTABLE Float8 times_rounded(Float8 a, Float8 b) {
#ifdef __CUDA_ARCH__
    EACH_OF_8(i) {
        a.v[i] = __fmul_rn(a.v[i], b.v[i]);
    }
    return a;
#else
    return times(a, b);
#endif
}

PORTABLE Terms moments_cell(const MomentsArgs *args, int row, int column) {
    Float8 x = cell_load(args->grid, args->input, row, column);
    x = args->centred ? float8_add_scaled(x, -1, column_load(args->norm.mean, column)) : x;
    return terms_of(x, times_rounded(x, x));
}

PORTABLE Terms gradient_moments_cell(const MomentsArgs *args, int row, int column) {
    Float8 x = cell_load(args->grid, args->input, row, column);
    Float8 g = cell_load(args->grid, args->gradient, row, column);
    return terms_of(g, times_rounded(g, normalised(&args->norm, x, column)));
}

PORTABLE void normalize_item(const NormalizeArgs *args, int64_t column) {
    const Norm *norm = &args->norm;
    double mean = norm->running_mean[column], variance = norm->running_variance[column];
    if (args->source != NORM_FROM_RUNNING) {
        double old_mean = mean, old_variance = variance, rows = args->rows;
        double shift = args->moments[column] / rows;
        if (args->source == NORM_FROM_MEAN) {
            norm->mean[column] = (float)shift;
            return;
        }
        mean = norm->mean[column] + shift;
        variance = fmax(args->moments[args->width + column] / rows - shift * shift, 0.0);
        double unbiased = rows > 1 ? variance * rows / (rows - 1) : old_variance;
        norm->running_mean[column] = (float)(old_mean + NORM_MOMENTUM * (mean - old_mean));
        norm->running_variance[column] =
            (float)(old_variance + NORM_MOMENTUM * (unbiased - old_variance));
    }
    norm->mean[column] = (float)mean;
    norm->inverse_deviation[column] = (float)(1 / sqrt(variance + NORM_EPSILON));
}

PORTABLE Terms norm_backward_cell(const NormBackwardArgs *args, int row, int column) {
    const Norm *norm = &args->norm;
    Float8 g = cell_load(args->grid, args->gradient, row, column);
    Float8 x = normalised(norm, cell_load(args->grid, args->input, row, column), column);
    Float8 scale =
        times(column_load(norm->weight, column), column_load(norm->inverse_deviation, column));
    const double *of_g = args->moments + column, *of_gx = of_g + args->grid.width;
    float share = 1.0F / (float)args->global_rows;
    EACH_OF_8(i) {
        g.v[i] = scale.v[i] * (g.v[i] - share * ((float)of_g[i] + x.v[i] * (float)of_gx[i]));
    }
    cell_store(args->grid, args->gradient, row, column, g);
    return no_terms();
}

PORTABLE Terms add_cell(const MultiplyAddArgs *args, int row, int column) {
    Float8 x = cell_load(args->grid, args->values, row, column),
           addend = cell_load(args->grid, args->addend, row, column);
    cell_store(args->grid, args->output, row, column, float8_add_scaled(addend, 1, x));
    return no_terms();
}

PORTABLE Terms multiply_add_cell(const MultiplyAddArgs *args, int row, int column) {
    Grid grid = args->grid;
    Float8 x = times(cell_load(grid, args->factor, row, column),
                     cell_load(grid, args->values, row, column));
    cell_store(grid, args->output, row, column,
               float8_add_scaled(cell_load(grid, args->addend, row, column), 1, x));
    return no_terms();
}

PORTABLE Terms cross_backward_cell(const CrossBackwardArgs *args, int row, int column) {
    Grid grid = args->grid;
    Float8 g = cell_load(grid, args->gradient, row, column);
    Float8 of_gate = times(g, cell_load(grid, args->x0, row, column));
    Float8 of_x0 = times(g, cell_load(grid, args->gate, row, column));
    if (args->accumulate) {
        of_x0 = float8_add_scaled(cell_load(grid, args->x0_gradient, row, column), 1, of_x0);
    }
    cell_store(grid, args->gate_gradient, row, column, of_gate);
    cell_store(grid, args->x0_gradient, row, column, of_x0);
    return terms_of(of_gate, float8_zero());
}
