// What goes with a matrix product, for every device: its epilogue, eight columns at a time, and the
// product that is a layer's gradient.
#pragma once

#include "mlp/ops/kernels/cells.h"

// `x` is the cell of the product.
PORTABLE void epilogue_apply(const EpilogueArgs *args, int row, int column, Float8 x) {
    const Epilogue *epilogue = &args->epilogue;
    Grid grid = args->grid;
    if (epilogue->bias) {
        x = float8_add_scaled(x, 1, cell_load(grid, epilogue->bias, 0, column));
    }
    if (epilogue->addend) {
        x = float8_add_scaled(x, 1, cell_load(grid, epilogue->addend, row, column));
    }
    if (epilogue->relu) {
        EACH_OF_8(i) {
            x.v[i] = x.v[i] < 0 ? 0 : x.v[i];
        }
    }
    x = mask_cell(epilogue->mask, grid, row, column, x);
    if (epilogue->constant != 0) {
        EACH_OF_8(i) {
            x.v[i] += epilogue->constant;
        }
    }
    if (!epilogue->only_then) {
        cell_store(grid, args->c, row, column, x);
    }
    for (int i = 0; i < EPILOGUE_OUTPUTS; i++) {
        const MultiplyAdd *then = &epilogue->then[i];
        if (then->output) {
            Float8 y = times(x, cell_load(grid, then->factor, row, column));
            y = then->addend ? float8_add_scaled(cell_load(grid, then->addend, row, column), 1, y)
                             : y;
            cell_store(grid, then->output, row, column, y);
        }
    }
}

PORTABLE void epilogue_cell(const EpilogueArgs *args, int row, int column) {
    epilogue_apply(args, row, column, cell_load(args->grid, args->c, row, column));
}

// A cell's byte in `fired` has this bit for value i. A pair's bits lie four apart.
PORTABLE int fired_bit(int i) {
    return i / 2 + i % 2 * 4;
}

PORTABLE uint8_t fired_bits(Float8 values) {
    unsigned bits = 0;
    EACH_OF_8(i) {
        bits |= (unsigned)(values.v[i] > 0) << fired_bit(i);
    }
    return (uint8_t)bits;
}

static inline EpilogueArgs epilogue_of(const MatmulArgs *args) {
    EpilogueArgs pass = {.grid = {.rows = args->m, .width = args->n, .type = args->c_type},
                         .c = args->c,
                         .epilogue = args->epilogue};
    return pass;
}

static inline MatmulArgs layer_product(const LayerGradient *layer, int rows, Precision precision) {
    MatmulArgs product = {.m = layer->out,
                          .n = layer->in,
                          .k = rows,
                          .a = layer->dy,
                          .b = layer->x,
                          .c = layer->weights,
                          .a_transposed = true,
                          .a_sparse = layer->dy_sparse,
                          .precision = precision,
                          .c_type = TYPE_F32};
    return product;
}
