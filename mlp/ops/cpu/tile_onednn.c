// A tile of a product through oneDNN.
#include "mlp/ops/cpu/tile.h"
#include "runtime/base/vector.h"

#include <dnnl.h>
#include <pthread.h>

#define DNNL_CHECK(call) check((call), #call)

static void check(dnnl_status_t status, const char *call) {
    if (status != dnnl_success) {
        fail(EXIT_ERROR, "oneDNN: %s in %s",
             status == dnnl_out_of_memory ? "out of memory" : "an error", call);
    }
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

static void multiply_bf16(const MatmulArgs *args, Tile tile, const float *sums) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_engine);
    Operand a = tile_a(args, tile, 0), b = tile_b(args, tile, 0);
    dnnl_exec_arg_t operands[3] = {
        {DNNL_ARG_SRC, wrap(a.values, dnnl_bf16, tile.rows, args->k, a.pitch, args->a_transposed)},
        {DNNL_ARG_WEIGHTS,
         wrap(b.values, dnnl_bf16, args->k, tile.columns, b.pitch, args->b_transposed)},
        {DNNL_ARG_DST, wrap(sums, dnnl_f32, tile.rows, tile.columns, tile_pitch(tile), false)}};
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

static void multiply_fp32(const MatmulArgs *args, Tile tile, int terms, Operand a, Operand b,
                          bool accumulate, float *sums) {
    DNNL_CHECK(dnnl_sgemm(args->a_transposed ? 'T' : 'N', args->b_transposed ? 'T' : 'N', tile.rows,
                          tile.columns, terms, 1, (const float *)a.values, a.pitch,
                          (const float *)b.values, b.pitch, accumulate, sums, tile_pitch(tile)));
}

VECTORISED static Operand stage(float *room, Operand from, int rows, int columns) {
    int pitch = (int)round_up(columns, 2L * TILE_LINE) + TILE_LINE; // an odd number of cache lines
    for (int row = 0; row < rows; row++) {
        copy_vector(room + (ptrdiff_t)row * pitch, TYPE_F32, operand_row(from, row), from.type,
                    columns);
    }
    return (Operand){.values = (const char *)room, .pitch = pitch, .type = TYPE_F32};
}

// The product in fp32, a slice of the sum at a time, from copies of the operands.
static void multiply_staged(const MatmulArgs *args, Tile tile, float *sums, float *room) {
    enum { SLICE = TILE_SHORT }; // so that each room also holds its operand transposed
    float *a_room = room, *b_room = room + (ptrdiff_t)TILE_LONG * (SLICE + TILE_LINE);
    bool at = args->a_transposed, bt = args->b_transposed;
    for (int first = 0; first < args->k; first += SLICE) {
        int k = MIN(SLICE, args->k - first);
        Operand a = tile_a(args, tile, first);
        if (at || a.type != TYPE_F32) {
            a = stage(a_room, a, at ? k : tile.rows, at ? tile.rows : k);
        }
        Operand b =
            stage(b_room, tile_b(args, tile, first), bt ? tile.columns : k, bt ? k : tile.columns);
        multiply_fp32(args, tile, k, a, b, first > 0, sums);
    }
}

static dnnl_cpu_isa_t effective_isa;

static void find_isa(void) {
    effective_isa = dnnl_get_effective_cpu_isa();
}

static bool cpu_has(dnnl_cpu_isa_t instructions) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_isa);
    return (effective_isa & instructions) == instructions;
}

bool tile_has_avx2(void) {
    return cpu_has(dnnl_cpu_isa_avx2);
}

bool tile_avx2_is_best(void) {
    return cpu_has(dnnl_cpu_isa_avx2) && !cpu_has(dnnl_cpu_isa_avx512_core);
}

// Operands are staged to widen bf16 where the CPU cannot multiply it, and to change the pitch of
// fp32 before AVX-512: oneDNN's AVX2 kernels read tiles in place, and lose half their speed or more
// when the rows lie a power of two apart and so share a few sets of the cache.
bool tile_is_staged(const MatmulArgs *args) {
    return !cpu_has(args->precision == PRECISION_BF16 ? dnnl_cpu_isa_avx512_core_bf16
                                                      : dnnl_cpu_isa_avx512_core);
}

void tile_multiply_onednn(const MatmulArgs *args, Tile tile, float *sums, void *room) {
    if (tile_is_staged(args)) {
        multiply_staged(args, tile, sums, room);
    } else if (args->precision == PRECISION_BF16) {
        multiply_bf16(args, tile, sums);
    } else {
        multiply_fp32(args, tile, args->k, tile_a(args, tile, 0), tile_b(args, tile, 0), false,
                      sums);
    }
}
