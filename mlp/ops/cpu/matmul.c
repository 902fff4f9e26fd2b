// Matrix products on the CPU. Threads take tiles that depend on the shape and the instruction set
// alone, so the bits do not depend on the number of threads.
#include "mlp/ops/cpu/cpu.h"
#include "mlp/ops/cpu/tile.h"
#include "mlp/ops/kernels/cells.h"
#include "runtime/base/parallel.h"
#include "runtime/base/vector.h"

#include <omp.h>

enum { WANTED_TILES = 16, LEAST_WORK = 1 << 22, AHEAD = 4 };
enum { STORE_COST = 128 }; // writing a result takes about as long as this many terms of its sum

// The result goes through the bias, the ReLU and the mask while it is still in the cache. With a
// mask, `totals` gets the sums of the tile's columns.
PORTABLE void finish_rows(const MatmulArgs *args, const ReluBackwardArgs *mask, Type type,
                          Tile tile, const float *sums, float *totals) {
    Grid c = {.rows = args->m, .width = args->n, .type = type},
         own = {.rows = tile.rows, .width = tile_pitch(tile), .type = TYPE_F32};
    size_t size = type_size(type);
    for (int row = 0; row < tile.rows; row++) {
        size_t later =
            ((size_t)(tile.row + row + AHEAD) * (size_t)args->n + (size_t)tile.column) * size;
        for (size_t at = 0; row + AHEAD < tile.rows && at < (size_t)tile.columns * size; at += 64) {
            __builtin_prefetch((char *)args->c + later + at, 1);
            __builtin_prefetch((const char *)(mask ? mask->output : args->c) + later + at);
        }
        for (int column = 0; column < tile.columns; column += 8) {
            Float8 o = cell_load(own, sums, row, column);
            int at = tile.column + column;
            if (args->epilogue.bias) {
                o = float8_add_scaled(o, 1, cell_load(c, args->epilogue.bias, 0, at));
            }
            if (args->epilogue.addend) {
                o = float8_add_scaled(o, 1,
                                      cell_load(c, args->epilogue.addend, tile.row + row, at));
            }
            if (args->epilogue.relu) {
                EACH_OF_8(i) {
                    o.v[i] = o.v[i] < 0 ? 0 : o.v[i];
                }
            }
            if (mask) {
                o = masked(o, cell_load(c, mask->output, tile.row + row, at), mask->scale);
                float8_store(totals, TYPE_F32, (size_t)column,
                             float8_add_scaled(column_load(totals, column), 1, o));
            }
            cell_store(c, args->c, tile.row + row, at, o);
        }
    }
}

VECTORISED static void finish_tile(MatmulArgs args, const ReluBackwardArgs *mask, Tile tile,
                                   const float *sums, float *totals) {
    ReluBackwardArgs own = mask ? *mask : (ReluBackwardArgs){0};
    if (args.c_type != TYPE_F32) {
        finish_rows(&args, mask ? &own : NULL, TYPE_BF16, tile, sums, totals);
    } else if (mask) {
        finish_rows(&args, &own, TYPE_F32, tile, sums, totals);
    } else {
        finish_rows(&args, NULL, TYPE_F32, tile, sums, totals);
    }
}

// oneDNN's whole product is as fast with AVX-512, and where over a fifth of the panels is padding.
static bool skips_zeros(const MatmulArgs *args) {
    return args->a_sparse && tile_avx2_is_best() &&
           4 * round_up(args->n, TILE_PANEL) <= 5L * args->n;
}

static void multiply_tile(const MatmulArgs *args, const ReluBackwardArgs *mask, Tile tile,
                          float *totals) {
    _Alignas(64) float sums[TILE_LONG * (TILE_SHORT + TILE_LINE)];
#ifdef __x86_64__
    (skips_zeros(args) ? tile_multiply_sparse : tile_multiply_onednn)(args, tile, sums);
#else
    tile_multiply_onednn(args, tile, sums);
#endif
    finish_tile(*args, mask, tile, sums, totals);
}

static Tile tile_size(const MatmulArgs *args) {
    // Each copy of b should serve many rows.
    bool tall = tile_is_staged(args) && !skips_zeros(args);
    int cost = MAX(args->k, STORE_COST);
    Tile size = {.rows = MIN(tall ? TILE_LONG : TILE_SHORT, args->m),
                 .columns = MIN(tall ? TILE_SHORT : TILE_LONG, args->n)};
    while (divide_up(args->m, size.rows) * divide_up(args->n, size.columns) < WANTED_TILES &&
           (int64_t)size.rows * size.columns * cost >= 2L * LEAST_WORK &&
           MAX(size.rows, size.columns) > 64) {
        int *longer = size.rows >= size.columns ? &size.rows : &size.columns;
        bool panels = longer == &size.columns && skips_zeros(args);
        *longer = (int)round_up(*longer / 2, panels ? TILE_PANEL : 16);
    }
    return size;
}

typedef struct Tiling {
    const MatmulArgs *args;
    const ReluBackwardArgs *mask; // or NULL
    Tile size;
    int64_t across;
    float *totals; // [tiles down][n]
} Tiling;

static void multiply_tile_at(void *context, int64_t t) {
    const Tiling *tiling = context;
    const MatmulArgs *args = tiling->args;
    int row = (int)(t / tiling->across) * tiling->size.rows,
        column = (int)(t % tiling->across) * tiling->size.columns;
    omp_set_num_threads(1); // for oneDNN, within this region only
    multiply_tile(args, tiling->mask,
                  (Tile){.row = row,
                         .column = column,
                         .rows = MIN(tiling->size.rows, args->m - row),
                         .columns = MIN(tiling->size.columns, args->n - column)},
                  tiling->mask ? tiling->totals + t / tiling->across * args->n + column : NULL);
}

void mlp_cpu_matmul(Stream *stream, const MatmulArgs *args) {
    const ReluBackwardArgs *mask = args->epilogue.mask.output ? &args->epilogue.mask : NULL;
    Tile size = tile_size(args);
    int64_t across = divide_up(args->n, size.columns), down = divide_up(args->m, size.rows);
    size_t bytes = (size_t)(down * args->n) * sizeof(float);
    float *totals = mask ? memset(stream_workspace(stream, bytes), 0, bytes) : NULL;
    parallel_for(
        down * across, omp_get_max_threads(), multiply_tile_at,
        &(Tiling){.args = args, .mask = mask, .size = size, .across = across, .totals = totals});
    for (int column = 0; mask && column < args->n; column++) {
        double sum = 0;
        for (int64_t part = 0; part < down; part++) {
            sum += totals[part * args->n + column];
        }
        sums_store(&mask->sums, args->n, column, sum, 0);
    }
}
