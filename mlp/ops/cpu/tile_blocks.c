// A slice of a product whose a has few zeros: blocks of BLOCK_ROWS rows keep their sums in
// registers. Terms are added as in tile_panels.c, so the two give the same bits.
#include "mlp/ops/cpu/tile.h"

#ifdef __x86_64__
#include <immintrin.h>

// NOLINTBEGIN(*-macro-parentheses)
// A last block repeats the last row of a.
#define MULTIPLY_BLOCKS(name, isa, Lanes, mm, ACROSS)                                           \
    __attribute__((target(isa), no_sanitize("address", "undefined"))) void name(                \
        const PanelSlice *slice, Operand a) {                                                   \
        enum { LANES = sizeof(Lanes) / sizeof(float) };                                         \
        ptrdiff_t pitch = slice->pitch, terms = slice->terms;                                   \
        for (int row = 0; row < slice->rows; row += BLOCK_ROWS) {                               \
            const float *factors[BLOCK_ROWS];                                                   \
            UNROLLED(r, BLOCK_ROWS) {                                                           \
                factors[r] = (const float *)operand_row(a, MIN(row + (int)r, slice->rows - 1)); \
                slice_fetch_ahead(slice, row + (int)r);                                         \
            }                                                                                   \
            for (int column = 0; column < slice->columns; column += ACROSS * LANES) {           \
                float *sums = slice->sums + row * pitch + column;                               \
                const float *panel = slice->panel + column;                                     \
                Lanes v[BLOCK_ROWS][ACROSS], b[ACROSS];                                         \
                UNROLLED(r, BLOCK_ROWS) UNROLLED(i, ACROSS) {                                   \
                    v[r][i] = slice->accumulate ? mm##_load_ps(sums + r * pitch + i * LANES)    \
                                                : mm##_setzero_ps();                            \
                }                                                                               \
                _Pragma("GCC unroll 4") for (ptrdiff_t term = 0; term < terms; term++) {        \
                    UNROLLED(i, ACROSS) {                                                       \
                        b[i] = mm##_load_ps(panel + term * TILE_PANEL + i * LANES);             \
                    }                                                                           \
                    UNROLLED(r, BLOCK_ROWS) UNROLLED(i, ACROSS) {                               \
                        v[r][i] = mm##_fmadd_ps(mm##_set1_ps(factors[r][term]), b[i], v[r][i]); \
                    }                                                                           \
                }                                                                               \
                UNROLLED(r, BLOCK_ROWS) UNROLLED(i, ACROSS) {                                   \
                    mm##_store_ps(sums + r * pitch + i * LANES, v[r][i]);                       \
                }                                                                               \
            }                                                                                   \
        }                                                                                       \
    }
// NOLINTEND(*-macro-parentheses)

MULTIPLY_BLOCKS(slice_multiply_avx2, "avx2,fma", __m256, _mm256, 2)
MULTIPLY_BLOCKS(slice_multiply_avx512, "avx512f", __m512, _mm512, 4)
#endif
