// Matrix products on the CPU. Threads take tiles that depend on the shape and the instruction set
// alone, so the bits do not depend on the number of threads.
#include "mlp/ops/cpu/cpu.h"
#include "mlp/ops/cpu/tile.h"
#include "mlp/ops/kernels/products.h"
#include "runtime/base/parallel.h"
#include "runtime/base/vector.h"

#include <omp.h>

enum { WANTED_TILES = 16, LEAST_WORK = 1 << 22, AHEAD = 4, SCORING_ROWS = 132 };
enum { STORE_COST = 128 }; // writing a result takes about as long as this many terms of its sum

// The result goes through the epilogue while it is still in the cache.
PORTABLE void finish_rows(const EpilogueArgs *args, Tile tile, const float *sums) {
    Grid own = {.rows = tile.rows, .width = tile_pitch(tile), .type = TYPE_F32};
    const void *mask = args->epilogue.mask.output;
    size_t size = type_size(args->grid.type);
    for (int row = 0; row < tile.rows; row++) {
        size_t later =
            ((size_t)(tile.row + row + AHEAD) * (size_t)args->grid.width + (size_t)tile.column) *
            size;
        for (size_t at = 0; row + AHEAD < tile.rows && at < (size_t)tile.columns * size; at += 64) {
            __builtin_prefetch((char *)args->c + later + at, 1);
            __builtin_prefetch((const char *)(mask ? mask : args->c) + later + at);
        }
        for (int column = 0; column < tile.columns; column += 8) {
            epilogue_apply(args, tile.row + row, tile.column + column,
                           cell_load(own, sums, row, column));
        }
    }
}

// An MLP's products in fp32 have copies of the loop without the branches.
VECTORISED static void finish_tile(EpilogueArgs args, Tile tile, const float *sums) {
    Epilogue all = args.epilogue;
    bool of_mlp =
        args.grid.type == TYPE_F32 && !all.addend && all.constant == 0 && !all.then[0].output;
    if (of_mlp && all.relu && all.bias && !all.mask.output) {
        args.epilogue = (Epilogue){.bias = all.bias, .relu = true};
        finish_rows(&args, tile, sums);
    } else if (of_mlp && !all.bias && all.mask.output) {
        args.epilogue = (Epilogue){.mask = all.mask};
        finish_rows(&args, tile, sums);
    } else if (of_mlp && !all.bias) {
        args.epilogue = (Epilogue){0};
        finish_rows(&args, tile, sums);
    } else if (args.grid.type == TYPE_F32) {
        finish_rows(&args, tile, sums);
    } else {
        args.grid.type = TYPE_BF16;
        finish_rows(&args, tile, sums);
    }
}

PORTABLE void add_terms(Operand a, int terms, int rows, double *sums) {
    for (int row = 0; row < rows; row += 8) {
        Float8 sum = float8_zero();
        for (int term = 0; term < terms; term++) {
            sum = float8_add_scaled(sum, 1, float8_load(operand_row(a, term), a.type, (size_t)row));
        }
        EACH_OF_8(i) {
            sums[row + i] += sum.v[i];
        }
    }
}

// The sums of the tile's rows of a, which is transposed.
VECTORISED static void sum_operand(const MatmulArgs *args, Tile tile, float *totals) {
    enum { TERMS = 8 };
    double sums[TILE_LONG] = {0};
    for (int term = 0; term < args->k; term += TERMS) {
        add_terms(tile_a(args, tile, term), MIN(TERMS, args->k - term), tile.rows, sums);
    }
    for (int row = 0; row < tile.rows; row++) {
        totals[tile.row + row] = (float)sums[row];
    }
}

// oneDNN's whole product is as fast with AVX-512, and where over a fifth of the panels is padding.
static bool skips_zeros(const MatmulArgs *args) {
    return args->a_sparse && tile_avx2_is_best() &&
           4 * round_up(args->n, TILE_PANEL) <= 5L * args->n;
}

static bool scores_by_panels(const MatmulArgs *args) {
    return args->scoring && tile_has_avx2();
}

// One thread's memory.
typedef struct TileWork {
    _Alignas(64) float sums[TILE_LONG * (TILE_SHORT + TILE_LINE)];
    char room[TILE_ROOM_BYTES];
} TileWork;

static void multiply_tile(const MatmulArgs *args, Tile tile, TileWork *work) {
#ifdef __x86_64__
    (scores_by_panels(args) || skips_zeros(args) ? tile_multiply_panels : tile_multiply_onednn)(
        args, tile, work->sums, work->room);
#else
    tile_multiply_onednn(args, tile, work->sums, work->room);
#endif
    finish_tile(epilogue_of(args), tile, work->sums);
}

// The bits do not depend on these tiles, so there are only as many as the threads need.
static Tile scoring_tile_size(const MatmulArgs *args) {
    int64_t across = divide_up(args->n, TILE_LONG), threads = omp_get_max_threads();
    int64_t down = MAX(divide_up(args->m, SCORING_ROWS), divide_up(threads, across));
    return (Tile){.rows = (int)round_up(divide_up(args->m, down), BLOCK_ROWS),
                  .columns = TILE_LONG};
}

static Tile tile_size(const MatmulArgs *args) {
    if (scores_by_panels(args)) {
        return scoring_tile_size(args);
    }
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
    Tile size;
    int64_t across;
    float *a_sums; // or NULL
    int threads;
    TileWork *work; // for each
} Tiling;

static void multiply_tile_at(void *context, int64_t t) {
    const Tiling *tiling = context;
    const MatmulArgs *args = tiling->args;
    Tile tile = {.row = (int)(t / tiling->across) * tiling->size.rows,
                 .column = (int)(t % tiling->across) * tiling->size.columns};
    tile.rows = MIN(tiling->size.rows, args->m - tile.row);
    tile.columns = MIN(tiling->size.columns, args->n - tile.column);
    omp_set_num_threads(1); // for oneDNN, within this region only
    multiply_tile(args, tile, tiling->work + (tiling->threads > 1 ? omp_get_thread_num() : 0));
    if (tiling->a_sums && tile.column == 0) {
        sum_operand(args, tile, tiling->a_sums);
    }
}

static void multiply(Stream *stream, Tiling tiling) {
    const MatmulArgs *args = tiling.args;
    tiling.size = tile_size(args);
    tiling.across = divide_up(args->n, tiling.size.columns);
    int64_t tiles = divide_up(args->m, tiling.size.rows) * tiling.across;
    tiling.threads = omp_get_max_threads();
    char *room = stream_workspace(stream, sizeof(TileWork) * (size_t)tiling.threads + 64);
    tiling.work = (TileWork *)(room + -(uintptr_t)room % 64);
    if (tiling.threads > 1) {
        parallel_for(tiles, tiling.threads, multiply_tile_at, &tiling);
        return;
    }
    for (int64_t t = 0; t < tiles; t++) {
        multiply_tile_at(&tiling, t);
    }
}

void mlp_cpu_matmul(Stream *stream, const MatmulArgs *args) {
    multiply(stream, (Tiling){.args = args});
}

void mlp_cpu_layer_gradients(Stream *stream, const LayerGradientsArgs *args) {
    for (const LayerGradient *layer = args->layers; layer < args->layers + args->count; layer++) {
        MatmulArgs product = layer_product(layer, args->rows, args->precision);
        multiply(stream, (Tiling){.args = &product, .a_sums = layer->bias});
    }
    optim_cpu_ops.dense_update(stream, &args->update);
}
