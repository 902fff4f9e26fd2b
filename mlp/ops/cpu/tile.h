// A tile of a matrix product, and the two ways in which one thread multiplies it.
#pragma once

#include "mlp/ops/ops.h"

// A tile has at most TILE_SHORT x TILE_LONG results, whichever way it lies.
enum { TILE_SHORT = 256, TILE_LONG = 512 };

typedef struct Tile {
    int row, column, rows, columns;
} Tile;

// Both write the tile's sums, and may write more in each row, up to this pitch. With the spare line
// it is no power of two.
enum { TILE_PANEL = 64, TILE_LINE = 64 / sizeof(float) };

static inline int tile_pitch(Tile tile) {
    return (int)round_up(tile.columns, TILE_PANEL) + TILE_LINE;
}

// The calling thread's number of OpenMP threads must be 1.
void tile_multiply_onednn(const MatmulArgs *args, Tile tile, float *sums);

// Whether oneDNN works on copies of the operands. Such tiles have up to TILE_SHORT columns.
bool tile_is_staged(const MatmulArgs *args);

// Whether the CPU has AVX2 and no AVX-512. oneDNN is asked, so DNNL_MAX_CPU_ISA counts.
bool tile_avx2_is_best(void);

// Needs AVX2, and a tile of up to TILE_SHORT rows.
void tile_multiply_sparse(const MatmulArgs *args, Tile tile, float *sums);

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
