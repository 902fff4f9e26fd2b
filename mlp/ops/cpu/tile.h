// A tile of a matrix product, and the ways in which one thread multiplies it.
#pragma once

#include "mlp/ops/ops.h"

// NOLINTNEXTLINE(*-macro-parentheses)
#define UNROLLED(i, count) _Pragma("GCC unroll 8") for (ptrdiff_t i = 0; i < (count); i++)

// A tile has at most TILE_SHORT x TILE_LONG results, whichever way it lies.
enum { TILE_SHORT = 256, TILE_LONG = 512 };

typedef struct Tile {
    int row, column, rows, columns;
} Tile;

// A tile_multiply function writes the tile's sums, and may write more in each row, up to this
// pitch. With the spare line it is no power of two.
enum { TILE_PANEL = 64, TILE_LINE = 64 / sizeof(float) };

static inline int tile_pitch(Tile tile) {
    return (int)round_up(tile.columns, TILE_PANEL) + TILE_LINE;
}

// It also takes this much `room`, aligned to a cache line.
enum { TILE_ROOM_BYTES = sizeof(float[TILE_LONG + TILE_SHORT][TILE_SHORT + TILE_LINE]) };

// The calling thread's number of OpenMP threads must be 1.
void tile_multiply_onednn(const MatmulArgs *args, Tile tile, float *sums, void *room);

// Whether oneDNN works on copies of the operands. Such tiles have up to TILE_SHORT columns.
bool tile_is_staged(const MatmulArgs *args);

// Whether the CPU has AVX2 and no AVX-512. oneDNN is asked, so DNNL_MAX_CPU_ISA counts.
bool tile_avx2_is_best(void);

bool tile_has_avx2(void); // or more

// Needs AVX2, and a tile of up to TILE_SHORT rows that begins with a panel. Each sum takes its
// terms in order, by fused multiply-adds, so it does not depend on the tile.
void tile_multiply_panels(const MatmulArgs *args, Tile tile, float *sums, void *room);

// An operand's values in memory, from those of the tile and term `first` of the sum on.
typedef struct Operand {
    const char *values;
    int pitch;
    Type type;
} Operand;

static inline Operand operand_at(const MatmulArgs *args, const void *matrix, int pitch, int row,
                                 int column) {
    Type type = precision_type(args->precision);
    size_t offset = (size_t)row * (size_t)pitch + (size_t)column;
    return (Operand){
        .values = (const char *)matrix + offset * type_size(type), .pitch = pitch, .type = type};
}

static inline Operand tile_a(const MatmulArgs *args, Tile tile, int first) {
    return args->a_transposed ? operand_at(args, args->a, args->m, first, tile.row)
                              : operand_at(args, args->a, args->k, tile.row, first);
}

static inline Operand tile_b(const MatmulArgs *args, Tile tile, int first) {
    return args->b_transposed ? operand_at(args, args->b, args->k, tile.column, first)
                              : operand_at(args, args->b, args->n, first, tile.column);
}

PORTABLE const char *operand_row(Operand operand, int row) {
    return operand.values + (size_t)row * (size_t)operand.pitch * type_size(operand.type);
}

// Some terms of the sums of a tile's rows, for one panel of b.
typedef struct PanelSlice {
    int rows, columns, terms;
    const float *panel; // [terms][TILE_PANEL]
    float *sums;
    int pitch;
    bool accumulate; // these are not the first terms
    int ahead;       // cache lines of the next panel to fetch with each row
} PanelSlice;

// Packed panels follow one another in memory.
PORTABLE void slice_fetch_ahead(const PanelSlice *slice, int row) {
    const float *next = slice->panel + (ptrdiff_t)slice->terms * TILE_PANEL;
    for (ptrdiff_t line = 0; line < slice->ahead; line++) {
        __builtin_prefetch(next + ((ptrdiff_t)row * slice->ahead + line) * TILE_LINE, 0, 2);
    }
}

// For an a of fp32 that is not transposed. They write whole blocks of rows.
enum { BLOCK_ROWS = 6 };
void slice_multiply_avx2(const PanelSlice *slice, Operand a);
void slice_multiply_avx512(const PanelSlice *slice, Operand a);
