// Matrix products through oneDNN. It is called on one thread at a time, on tiles that depend on the
// shape alone, so the bits do not depend on the number of threads.
#include "mlp/cpu/cpu.h"
#include "mlp/kernels/cells.h"
#include "runtime/cpu/vector.h"
#include "runtime/fail.h"
#include "runtime/memory.h"

#include <dnnl.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

enum { TILE_SHORT = 256, TILE_LONG = 512, WANTED_TILES = 16, LEAST_WORK = 1 << 22, AHEAD = 4 };
enum { STORE_COST = 128 }; // writing a result takes about as long as this many terms of its sum
enum { LINE = 64 / sizeof(float) };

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

// c [m][n] = or += a b, on the calling thread, whose number of OpenMP threads must be 1.
static void sgemm(bool a_transposed, bool b_transposed, int m, int n, int k, const float *a,
                  int a_pitch, const float *b, int b_pitch, bool accumulate, float *c,
                  int c_pitch) {
    DNNL_CHECK(dnnl_sgemm(a_transposed ? 'T' : 'N', b_transposed ? 'T' : 'N', m, n, k, 1, a,
                          a_pitch, b, b_pitch, accumulate, c, c_pitch));
}

// Where a tile's operands are, from term `first` of the sum on.
static const void *a_of(const ProductArgs *args, Tile tile, size_t first) {
    size_t row = (size_t)tile.row;
    size_t offset =
        args->a_transposed ? first * (size_t)args->m + row : row * (size_t)args->k + first;
    return (const char *)args->a + offset * type_size(precision_type(args->precision));
}

static const void *b_of(const ProductArgs *args, Tile tile, size_t first) {
    size_t column = (size_t)tile.column;
    size_t offset =
        args->b_transposed ? column * (size_t)args->k + first : first * (size_t)args->n + column;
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
        {DNNL_ARG_SRC, wrap(a_of(args, tile, 0), dnnl_bf16, tile.rows, args->k,
                            args->a_transposed ? args->m : args->k, args->a_transposed)},
        {DNNL_ARG_WEIGHTS, wrap(b_of(args, tile, 0), dnnl_bf16, args->k, tile.columns,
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

// A part of an operand, in fp32.
typedef struct Slice {
    const float *values;
    int pitch;
} Slice;

VECTORISED static Slice stage(float *room, const void *from, Type type, int rows, int columns,
                              int pitch) {
    int own_pitch = (int)round_up(columns, 2L * LINE) + LINE; // an odd number of cache lines
    for (ptrdiff_t row = 0; row < rows; row++) {
        float *restrict to = room + row * own_pitch;
        if (type == TYPE_F32) {
            memcpy(to, (const float *)from + row * pitch, (size_t)columns * sizeof *to);
            continue;
        }
        for (int column = 0; column < columns; column++) {
            to[column] = bf16_to_float(((const uint16_t *)from)[row * pitch + column]);
        }
    }
    return (Slice){room, own_pitch};
}

// The product in fp32, a slice of the sum at a time, from copies of the operands.
static void multiply_staged(const ProductArgs *args, Tile tile, float *sums) {
    enum { SLICE = TILE_SHORT }; // so that each room also holds its operand transposed
    _Alignas(64) float a_room[TILE_LONG * (SLICE + LINE)], b_room[SLICE * (TILE_SHORT + LINE)];
    Type type = precision_type(args->precision);
    bool at = args->a_transposed, bt = args->b_transposed;
    int a_pitch = at ? args->m : args->k, b_pitch = bt ? args->k : args->n;
    for (int first = 0; first < args->k; first += SLICE) {
        int k = MIN(SLICE, args->k - first);
        Slice a = {a_of(args, tile, first), a_pitch};
        if (at || type != TYPE_F32) {
            a = stage(a_room, a.values, type, at ? k : tile.rows, at ? tile.rows : k, a_pitch);
        }
        Slice b = stage(b_room, b_of(args, tile, first), type, bt ? tile.columns : k,
                        bt ? k : tile.columns, b_pitch);
        sgemm(at, bt, tile.rows, tile.columns, k, a.values, a.pitch, b.values, b.pitch, first > 0,
              sums, tile.columns);
    }
}

// The result goes through the bias, the ReLU and the mask while it is still in the cache. With a
// mask, `totals` gets the sums of the tile's columns.
PORTABLE void finish_rows(const ProductArgs *args, const MaskArgs *mask, Type type, Tile tile,
                          const float *sums, float *totals) {
    Grid c = {args->m, args->n, type}, own = {tile.rows, tile.columns, TYPE_F32};
    size_t size = type_size(type);
    for (int row = 0; row < tile.rows; row++) {
        size_t later =
            ((size_t)(tile.row + row + AHEAD) * (size_t)args->n + (size_t)tile.column) * size;
        for (size_t at = 0; row + AHEAD < tile.rows && at < (size_t)tile.columns * size; at += 64) {
            __builtin_prefetch((char *)args->c + later + at, 1);
            __builtin_prefetch((const char *)(mask ? mask->output : args->c) + later + at);
        }
        for (int column = 0; column < tile.columns; column += 8) {
            Octet o = cell_load(own, sums, row, column);
            int at = tile.column + column;
            if (args->bias) {
                o = octet_add_scaled(o, 1, cell_load(c, args->bias, 0, at));
            }
            if (args->accumulate) {
                o = octet_add_scaled(o, 1, cell_load(c, args->c, tile.row + row, at));
            }
            if (args->relu) {
                EACH_OF_8(i) {
                    o.v[i] = o.v[i] < 0 ? 0 : o.v[i];
                }
            }
            if (mask) {
                o = masked(o, cell_load(c, mask->output, tile.row + row, at), mask->scale);
                octet_store(totals, TYPE_F32, (size_t)column,
                            octet_add_scaled(column_load(totals, column), 1, o));
            }
            cell_store(c, args->c, tile.row + row, at, o);
        }
    }
}

VECTORISED static void finish_tile(ProductArgs args, const MaskArgs *mask, Tile tile,
                                   const float *sums, float *totals) {
    MaskArgs own = mask ? *mask : (MaskArgs){0};
    if (args.c_type != TYPE_F32) {
        finish_rows(&args, mask ? &own : NULL, TYPE_BF16, tile, sums, totals);
    } else if (mask) {
        finish_rows(&args, &own, TYPE_F32, tile, sums, totals);
    } else {
        finish_rows(&args, NULL, TYPE_F32, tile, sums, totals);
    }
}

// Operands are staged to widen bf16 where the CPU cannot multiply it, and to change the pitch of
// fp32 before AVX-512: oneDNN's AVX2 kernels read tiles in place, and lose half their speed or more
// when the rows lie a power of two apart and so share a few sets of the cache.
static bool staged(const ProductArgs *args) {
    unsigned needed = args->precision == PRECISION_BF16 ? dnnl_cpu_isa_avx512_core_bf16
                                                        : dnnl_cpu_isa_avx512_core;
    return (dnnl_get_effective_cpu_isa() & needed) != needed;
}

static void multiply_tile(const ProductArgs *args, const MaskArgs *mask, Tile tile, float *totals) {
    _Alignas(64) float sums[TILE_SHORT * TILE_LONG];
    if (staged(args)) {
        multiply_staged(args, tile, sums);
    } else if (args->precision == PRECISION_BF16) {
        multiply_bf16(args, tile, sums);
    } else {
        sgemm(args->a_transposed, args->b_transposed, tile.rows, tile.columns, args->k,
              a_of(args, tile, 0), args->a_transposed ? args->m : args->k, b_of(args, tile, 0),
              args->b_transposed ? args->k : args->n, false, sums, tile.columns);
    }
    finish_tile(*args, mask, tile, sums, totals);
}

static Tile tile_size(const ProductArgs *args) {
    bool tall = staged(args); // so that each copy of b serves more rows
    int cost = MAX(args->k, STORE_COST);
    Tile size = {.rows = MIN(tall ? TILE_LONG : TILE_SHORT, args->m),
                 .columns = MIN(tall ? TILE_SHORT : TILE_LONG, args->n)};
    while (divide_up(args->m, size.rows) * divide_up(args->n, size.columns) < WANTED_TILES &&
           (int64_t)size.rows * size.columns * cost >= 2L * LEAST_WORK &&
           MAX(size.rows, size.columns) > 64) {
        int *longer = size.rows >= size.columns ? &size.rows : &size.columns;
        *longer = (int)round_up(*longer / 2, 16);
    }
    return size;
}

static void multiply(const ProductArgs *args, const MaskArgs *mask) {
    Tile size = tile_size(args);
    int64_t across = divide_up(args->n, size.columns), down = divide_up(args->m, size.rows);
    float *totals = mask ? NEW(float, down * args->n) : NULL;
#pragma omp parallel if (down * across > 1)
    {
        omp_set_num_threads(1); // for oneDNN, within this region only
#pragma omp for schedule(dynamic)
        for (int64_t t = 0; t < down * across; t++) {
            int row = (int)(t / across) * size.rows, column = (int)(t % across) * size.columns;
            multiply_tile(args, mask,
                          (Tile){row, column, MIN(size.rows, args->m - row),
                                 MIN(size.columns, args->n - column)},
                          mask ? totals + t / across * args->n + column : NULL);
        }
    }
    for (int column = 0; mask && column < args->n; column++) {
        double sum = 0;
        for (int64_t part = 0; part < down; part++) {
            sum += totals[part * args->n + column];
        }
        sums_store(&mask->sums, args->n, column, sum, 0);
    }
    free(totals);
}

void mlp_cpu_product(Stream *stream, const ProductArgs *args) {
    (void)stream;
    multiply(args, NULL);
}

void mlp_cpu_masked_product(Stream *stream, const MaskedProductArgs *args) {
    (void)stream;
    multiply(&args->product, &args->mask);
}
