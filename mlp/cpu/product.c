// Matrix products through oneDNN. It is called on one thread at a time, on tiles that depend on the
// shape alone, so the bits do not depend on the number of threads.
#include "mlp/cpu/cpu.h"
#include "mlp/kernels/cells.h"
#include "runtime/cpu/vector.h"
#include "runtime/fail.h"

#include <dnnl.h>
#include <omp.h>
#include <pthread.h>

enum { TILE_ROWS = 256, TILE_COLUMNS = 256, WANTED_TILES = 16, LEAST_WORK = 1 << 22 };

typedef struct Tile {
    int row, column, rows, columns;
} Tile;

#define DNNL_CHECK(call) check((call), #call)

static void check(dnnl_status_t status, const char *call) {
    if (status != dnnl_success) {
        fail(EXIT_ERROR, "oneDNN: %s in %s",
             status == dnnl_out_of_memory ? "out of memory" : "an error", call);
    }
}

static const void *a_of(const ProductArgs *args, Tile tile) {
    size_t offset = (size_t)tile.row * (size_t)(args->a_transposed ? 1 : args->k);
    return (const char *)args->a + offset * type_size(precision_type(args->precision));
}

static const void *b_of(const ProductArgs *args, Tile tile) {
    size_t offset = (size_t)tile.column * (size_t)(args->b_transposed ? args->k : 1);
    return (const char *)args->b + offset * type_size(precision_type(args->precision));
}

static dnnl_engine_t engine;

static void open_engine(void) {
    DNNL_CHECK(dnnl_engine_create(&engine, dnnl_cpu, 0));
}

static dnnl_memory_t wrap(const void *data, dnnl_data_type_t type, int rows, int columns, int pitch,
                          bool transposed) {
    dnnl_dims_t sizes = {rows, columns}, strides = {transposed ? 1 : pitch, transposed ? pitch : 1};
    dnnl_memory_desc_t layout;
    dnnl_memory_t memory;
#if DNNL_VERSION_MAJOR >= 3
    DNNL_CHECK(dnnl_memory_desc_create_with_strides(&layout, 2, sizes, type, strides));
    DNNL_CHECK(dnnl_memory_create(&memory, layout, engine, (void *)data));
    dnnl_memory_desc_destroy(layout);
#else
    DNNL_CHECK(dnnl_memory_desc_init_by_strides(&layout, 2, sizes, type, strides));
    DNNL_CHECK(dnnl_memory_create(&memory, &layout, engine, (void *)data));
#endif
    return memory;
}

// oneDNN keeps the primitives that it has made, so asking again is cheap.
static dnnl_primitive_t find_primitive(const dnnl_exec_arg_t operands[3]) {
    dnnl_primitive_desc_t description;
#if DNNL_VERSION_MAJOR >= 3
    const_dnnl_memory_desc_t layouts[3];
#else
    const dnnl_memory_desc_t *layouts[3];
#endif
    for (int i = 0; i < 3; i++) {
        DNNL_CHECK(dnnl_memory_get_memory_desc(operands[i].memory, &layouts[i]));
    }
#if DNNL_VERSION_MAJOR >= 3
    DNNL_CHECK(dnnl_matmul_primitive_desc_create(&description, engine, layouts[0], layouts[1], NULL,
                                                 layouts[2], NULL));
#else
    dnnl_matmul_desc_t operation;
    DNNL_CHECK(dnnl_matmul_desc_init(&operation, layouts[0], layouts[1], NULL, layouts[2]));
    DNNL_CHECK(dnnl_primitive_desc_create(&description, &operation, NULL, engine, NULL));
#endif
    dnnl_primitive_t primitive;
    DNNL_CHECK(dnnl_primitive_create(&primitive, description));
    dnnl_primitive_desc_destroy(description);
    return primitive;
}

static void multiply_bf16(const ProductArgs *args, Tile tile, const float *sums) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_engine);
    dnnl_exec_arg_t operands[3] = {
        {DNNL_ARG_SRC, wrap(a_of(args, tile), dnnl_bf16, tile.rows, args->k,
                            args->a_transposed ? args->m : args->k, args->a_transposed)},
        {DNNL_ARG_WEIGHTS, wrap(b_of(args, tile), dnnl_bf16, args->k, tile.columns,
                                args->b_transposed ? args->k : args->n, args->b_transposed)},
        {DNNL_ARG_DST, wrap(sums, dnnl_f32, tile.rows, tile.columns, tile.columns, false)}};
    dnnl_primitive_t primitive = find_primitive(operands);
    dnnl_stream_t stream;
    DNNL_CHECK(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
    DNNL_CHECK(dnnl_primitive_execute(primitive, stream, 3, operands));
    DNNL_CHECK(dnnl_stream_wait(stream));
    dnnl_stream_destroy(stream);
    dnnl_primitive_destroy(primitive);
    for (int i = 0; i < 3; i++) {
        dnnl_memory_destroy(operands[i].memory);
    }
}

VECTORISED static void widen(float *to, const uint16_t *from, int rows, int columns, int pitch) {
    for (ptrdiff_t row = 0; row < rows; row++) {
        for (int column = 0; column < columns; column++) {
            to[row * columns + column] = bf16_to_float(from[row * pitch + column]);
        }
    }
}

// For a CPU without bf16 instructions: the same product, in fp32, a slice of the sum at a time.
static void multiply_widened(const ProductArgs *args, Tile tile, float *sums) {
    enum { SLICE = 128 };
    _Alignas(64) float a[TILE_ROWS * SLICE], b[TILE_COLUMNS * SLICE];
    bool at = args->a_transposed, bt = args->b_transposed;
    for (ptrdiff_t first = 0; first < args->k; first += SLICE) {
        int k = (int)MIN(SLICE, args->k - first), a_width = at ? tile.rows : k,
            b_width = bt ? k : tile.columns;
        widen(a, (const uint16_t *)a_of(args, tile) + first * (at ? args->m : 1),
              at ? k : tile.rows, a_width, at ? args->m : args->k);
        widen(b, (const uint16_t *)b_of(args, tile) + first * (bt ? 1 : args->n),
              bt ? tile.columns : k, b_width, bt ? args->k : args->n);
        DNNL_CHECK(dnnl_sgemm(at ? 'T' : 'N', bt ? 'T' : 'N', tile.rows, tile.columns, k, 1, a,
                              a_width, b, b_width, first > 0, sums, tile.columns));
    }
}

VECTORISED static void finish_tile(ProductArgs args, Tile tile, const float *sums) {
    Grid c = {args.m, args.n, args.c_type}, own = {tile.rows, tile.columns, TYPE_F32};
    for (int row = 0; row < tile.rows; row++) {
        for (int column = 0; column < tile.columns; column += 8) {
            Octet o = cell_load(own, sums, row, column);
            int at = tile.column + column;
            if (args.bias) {
                o = octet_add_scaled(o, 1, cell_load(c, args.bias, 0, at));
            }
            if (args.accumulate) {
                o = octet_add_scaled(o, 1, cell_load(c, args.c, tile.row + row, at));
            }
            EACH_OF_8(i) {
                o.v[i] = args.relu && o.v[i] < 0 ? 0 : o.v[i];
            }
            cell_store(c, args.c, tile.row + row, at, o);
        }
    }
}

static void multiply_tile(const ProductArgs *args, Tile tile) {
    _Alignas(64) float sums[TILE_ROWS * TILE_COLUMNS];
    if (args->precision == PRECISION_BF16 && cpu_has_bf16()) {
        multiply_bf16(args, tile, sums);
    } else if (args->precision == PRECISION_BF16) {
        multiply_widened(args, tile, sums);
    } else {
        DNNL_CHECK(dnnl_sgemm(args->a_transposed ? 'T' : 'N', args->b_transposed ? 'T' : 'N',
                              tile.rows, tile.columns, args->k, 1, a_of(args, tile),
                              args->a_transposed ? args->m : args->k, b_of(args, tile),
                              args->b_transposed ? args->k : args->n, 0, sums, tile.columns));
    }
    finish_tile(*args, tile, sums);
}

void mlp_cpu_product(Stream *stream, const ProductArgs *args) {
    (void)stream;
    int rows = MIN(TILE_ROWS, args->m), columns = MIN(TILE_COLUMNS, args->n);
    while (divide_up(args->m, rows) * divide_up(args->n, columns) < WANTED_TILES &&
           (int64_t)rows * columns * args->k >= 2L * LEAST_WORK && MAX(rows, columns) > 64) {
        int *longer = rows >= columns ? &rows : &columns;
        *longer = (int)round_up(*longer / 2, 16);
    }
    int64_t across = divide_up(args->n, columns), tiles = divide_up(args->m, rows) * across;
#pragma omp parallel if (tiles > 1)
    {
        omp_set_num_threads(1); // for oneDNN, within this region only
#pragma omp for schedule(dynamic)
        for (int64_t t = 0; t < tiles; t++) {
            int row = (int)(t / across) * rows, column = (int)(t % across) * columns;
            multiply_tile(args, (Tile){row, column, MIN(rows, args->m - row),
                                       MIN(columns, args->n - column)});
        }
    }
}
