// Blocks of sums, two vectors wide, stay in registers.
#include "mlp/ops/cpu/small_product.h"

#include "mlp/ops/cpu/tile.h"

// NOLINTBEGIN(*-macro-parentheses)
#define MULTIPLY(name, LANES, ROWS, multiply_add)                                                \
    static void name(const SmallProduct *product) {                                              \
        typedef float Row __attribute__((vector_size(4 * LANES), aligned(4), may_alias));        \
        SmallProduct p = *product;                                                               \
        for (ptrdiff_t row = 0; row < p.rows; row += ROWS) {                                     \
            for (int column = 0; column < p.columns; column += 2 * LANES) {                      \
                const float *a = p.a + row * p.a_row_step, *b = p.b + column;                    \
                float *c = p.c + row * p.c_pitch + column;                                       \
                Row sums[ROWS][2];                                                               \
                UNROLLED(r, ROWS) UNROLLED(i, 2) {                                               \
                    sums[r][i] = p.accumulate ? ((Row *)(c + r * p.c_pitch))[i] : (Row){0};      \
                }                                                                                \
                for (int term = 0; term < p.terms; term++, a += p.a_term_step, b += p.b_pitch) { \
                    UNROLLED(r, ROWS) UNROLLED(i, 2) {                                           \
                        sums[r][i] =                                                             \
                            multiply_add(a[r * p.a_row_step], ((const Row *)b)[i], sums[r][i]);  \
                    }                                                                            \
                }                                                                                \
                UNROLLED(r, ROWS) UNROLLED(i, 2) {                                               \
                    ((Row *)(c + r * p.c_pitch))[i] = sums[r][i];                                \
                }                                                                                \
            }                                                                                    \
        }                                                                                        \
    }

#define UNFUSED(a, b, c) (a * b + c)
#define FUSED_256(a, b, c) _mm256_fmadd_ps(_mm256_set1_ps(a), b, c)
#define FUSED_512(a, b, c) _mm512_fmadd_ps(_mm512_set1_ps(a), b, c)
// NOLINTEND(*-macro-parentheses)

MULTIPLY(multiply_plain, 4, 4, UNFUSED)

#ifdef __x86_64__
#include <immintrin.h>

#define BUILT_FOR(isa) __attribute__((target(isa)))
BUILT_FOR("avx2,fma")
MULTIPLY(multiply_avx2, 8, 4, FUSED_256)
BUILT_FOR("avx512f")
MULTIPLY(multiply_avx512, 16, 8, FUSED_512)
#endif

SmallMultiply *small_multiply_for_this_cpu(void) {
#ifdef __x86_64__
    if (tile_has_avx2()) {
        return tile_avx2_is_best() ? multiply_avx2 : multiply_avx512;
    }
#endif
    return multiply_plain;
}
