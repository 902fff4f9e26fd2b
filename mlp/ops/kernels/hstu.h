// The bodies of HSTU's ops around its attention, for every device. A team takes a row.
#pragma once

#include "mlp/ops/kernels/cells.h"
#include "mlp/ops/kernels/exponential.h"
#include "mlp/ops/kernels/team.h"

#define LAYER_NORM_EPSILON 1e-6F

// A token that is no padding, as a number that leaves its lowest 16 bits free.
PORTABLE uint64_t token_place(const TokenPlaces *places, int token) {
    int row = places->rows[token];
    return (uint64_t)places->row_numbers[row] << 32 | (uint64_t)(token - places->offsets[row])
                                                          << 16;
}

PORTABLE uint64_t step_seed(const TokenPlaces *places) {
    return places->seed + (uint64_t)places->step->number;
}

PORTABLE Float8 token_dropout(const TokenPlaces *places, float rate, int token, int column,
                              Float8 x) {
    return rate > 0 && places->rows[token] >= 0
               ? dropped_out(x, rate, step_seed(places),
                             token_place(places, token) | (uint32_t)column)
               : x;
}

PORTABLE void embed_tokens_row(const EmbedTokensArgs *args, int token, RowTeam team) {
    Grid grid = args->grid;
    int row = args->places.rows[token];
    TEAM_COLUMNS(column, team, grid.width) {
        Float8 x = float8_zero();
        if (row >= 0) {
            int64_t position = token - args->places.offsets[row];
            x = float8_add_scaled(
                column_load(args->positions + position * grid.width, column), args->scale,
                cell_load(grid, args->items.vectors, args->items.index[token], column));
        }
        cell_store(grid, args->output, token, column,
                   token_dropout(&args->places, args->dropout, token, column, x));
    }
}

PORTABLE void embed_tokens_backward_row(const EmbedTokensArgs *args, int token, RowTeam team) {
    TEAM_COLUMNS(column, team, args->grid.width) {
        Float8 g = scaled(cell_load(args->grid, args->gradient, token, column), args->scale);
        cell_store(args->grid, args->items.gradient, token, column,
                   token_dropout(&args->places, args->dropout, token, column, g));
    }
}

// An item is eight columns of a position, and the team shares the sequences.
PORTABLE int position_cells(const EmbedTokensArgs *args) {
    return args->length * (args->grid.width / 8);
}

PORTABLE void position_gradients_row(const EmbedTokensArgs *args, int item, RowTeam team) {
    int position = item / (args->grid.width / 8), column = item % (args->grid.width / 8) * 8;
    const int32_t *offsets = args->places.offsets;
    Float8 sum = float8_zero();
    for (int row = team.lane; row < args->sequences; row += team.size) {
        if (offsets[row] + position < offsets[row + 1]) {
            sum = float8_add_scaled(
                sum, 1,
                cell_load(args->grid, args->items.gradient, offsets[row] + position, column));
        }
    }
    for (int i = 0; i < 8; i++) {
        sum.v[i] = team_sum(team, sum.v[i]) / args->scale;
    }
    if (team.lane == 0) {
        float8_store(args->position_gradient, TYPE_F32, 8 * (size_t)item, sum);
    }
}

typedef struct RowMoments {
    float mean, inverse_deviation;
} RowMoments;

// With zeros in the padding.
PORTABLE Float8 standardised(const LayerNormArgs *args, RowMoments moments, int row, int column) {
    Float8 x = cell_load(args->grid, args->input, row, column);
    EACH_OF_8(i) {
        x.v[i] =
            column + i < args->columns ? (x.v[i] - moments.mean) * moments.inverse_deviation : 0;
    }
    return x;
}

PORTABLE RowMoments row_moments(const LayerNormArgs *args, int row, RowTeam team) {
    Float8 sum = float8_zero(), squares = float8_zero();
    TEAM_COLUMNS(column, team, args->grid.width) {
        sum = float8_add_scaled(sum, 1, cell_load(args->grid, args->input, row, column));
    }
    RowMoments moments = {team_total(team, sum) / (float)args->columns, 1};
    TEAM_COLUMNS(column, team, args->grid.width) {
        Float8 x = standardised(args, moments, row, column);
        squares = add_products(squares, x, x);
    }
    moments.inverse_deviation =
        1 / sqrtf(team_total(team, squares) / (float)args->columns + LAYER_NORM_EPSILON);
    return moments;
}

PORTABLE Grid gate_grid(const LayerNormArgs *args) {
    Grid grid = {args->grid.rows, args->gate_pitch, args->grid.type};
    return grid;
}

PORTABLE Float8 gated(const LayerNormArgs *args, int row, int column, Float8 x) {
    return args->gate ? times(x, cell_load(gate_grid(args), args->gate, row, column)) : x;
}

PORTABLE void layer_norm_row(const LayerNormArgs *args, int row, RowTeam team) {
    RowMoments moments = row_moments(args, row, team);
    TEAM_COLUMNS(column, team, args->grid.width) {
        Float8 y = gated(args, row, column, standardised(args, moments, row, column));
        cell_store(args->grid, args->output, row, column,
                   token_dropout(&args->places, args->dropout, row, column, y));
    }
}

PORTABLE Float8 gradient_before_dropout(const LayerNormArgs *args, int row, int column) {
    return token_dropout(&args->places, args->dropout, row, column,
                         cell_load(args->grid, args->gradient, row, column));
}

PORTABLE void layer_norm_backward_row(const LayerNormArgs *args, int row, RowTeam team) {
    Grid grid = args->grid;
    RowMoments moments = row_moments(args, row, team);
    Float8 sum = float8_zero(), products = float8_zero();
    TEAM_COLUMNS(column, team, grid.width) {
        Float8 g = gradient_before_dropout(args, row, column);
        Float8 x = standardised(args, moments, row, column);
        if (args->gate) {
            cell_store(gate_grid(args), args->gate_gradient, row, column, times(g, x));
        }
        g = gated(args, row, column, g);
        sum = float8_add_scaled(sum, 1, g);
        products = add_products(products, g, x);
    }
    float of_g = team_total(team, sum) / (float)args->columns;
    float of_gx = team_total(team, products) / (float)args->columns;
    TEAM_COLUMNS(column, team, grid.width) {
        Float8 g = gated(args, row, column, gradient_before_dropout(args, row, column));
        Float8 x = standardised(args, moments, row, column);
        EACH_OF_8(i) {
            float centred = g.v[i] - of_g - x.v[i] * of_gx;
            g.v[i] = column + i < args->columns ? moments.inverse_deviation * centred : 0;
        }
        if (args->addend) {
            g = float8_add_scaled(g, 1, cell_load(grid, args->addend, row, column));
        }
        cell_store(grid, args->input_gradient, row, column, g);
    }
}

PORTABLE void silu_row(const SiluArgs *args, int row, RowTeam team) {
    TEAM_COLUMNS(column, team, args->grid.width) {
        Float8 x = cell_load(args->grid, args->input, row, column);
        EACH_OF_8(i) {
            x.v[i] *= logistic(x.v[i]);
        }
        cell_store(args->grid, args->output, row, column, x);
    }
}

PORTABLE void silu_backward_row(const SiluArgs *args, int row, RowTeam team) {
    TEAM_COLUMNS(column, team, args->grid.width) {
        Float8 x = cell_load(args->grid, args->input, row, column);
        Float8 g = cell_load(args->grid, args->output, row, column);
        EACH_OF_8(i) {
            float s = logistic(x.v[i]);
            g.v[i] *= s * (1 + x.v[i] * (1 - s));
        }
        cell_store(args->grid, args->output, row, column, g);
    }
}

// Where a row's vector lies, or -1 if it reads zeros.
PORTABLE int unit_source(const UnitRows *rows, int row) {
    bool present = row < rows->count && (!rows->present || rows->present[row] >= 0);
    return !present ? -1 : rows->index ? rows->index[row] : row;
}

PORTABLE Float8 unit_input(const UnitVectorsArgs *args, int source, int column) {
    return source < 0 ? float8_zero() : cell_load(args->grid, args->rows.vectors, source, column);
}

PORTABLE float vector_length(const UnitVectorsArgs *args, int source, RowTeam team) {
    Float8 squares = float8_zero();
    TEAM_COLUMNS(column, team, args->grid.width) {
        Float8 x = unit_input(args, source, column);
        squares = add_products(squares, x, x);
    }
    return sqrtf(team_total(team, squares));
}

PORTABLE void unit_vectors_row(const UnitVectorsArgs *args, int row, RowTeam team) {
    int source = unit_source(&args->rows, row);
    float inverse = 1 / fmaxf(vector_length(args, source, team), LEAST_LENGTH);
    TEAM_COLUMNS(column, team, args->grid.width) {
        Float8 unit = scaled(unit_input(args, source, column), inverse);
        if (args->output) {
            cell_store(args->grid, args->output, row, column, unit);
        }
        for (int i = 0; i < 8; i++) {
            if (column + i < args->columns) {
                args->scores[(int64_t)row * args->columns + column + i] = unit.v[i];
            }
        }
    }
}

PORTABLE Float8 unit_gradient(const UnitVectorsArgs *args, int row, int column) {
    Grid given = {args->grid.rows, args->grid.width, args->gradient_type};
    Float8 g = args->gradient ? cell_load(given, args->gradient, row, column) : float8_zero();
    return args->other ? float8_add_scaled(g, args->factors[row],
                                           cell_load(args->grid, args->other, row, column))
                       : g;
}

// A vector that is too short to have a direction, such as a rare row of zeros, gets no gradient.
PORTABLE void unit_vectors_backward_row(const UnitVectorsArgs *args, int row, RowTeam team) {
    int source = unit_source(&args->rows, row);
    float length = vector_length(args, source, team);
    float inverse = length > LEAST_LENGTH ? 1 / length : 0;
    Float8 products = float8_zero();
    TEAM_COLUMNS(column, team, args->grid.width) {
        products = add_products(products, unit_gradient(args, row, column),
                                unit_input(args, source, column));
    }
    float along = team_total(team, products) * inverse * inverse;
    TEAM_COLUMNS(column, team, args->grid.width) {
        Float8 across = float8_add_scaled(unit_gradient(args, row, column), -along,
                                          unit_input(args, source, column));
        cell_store(args->grid, args->input_gradient, row, column, scaled(across, inverse));
    }
}
