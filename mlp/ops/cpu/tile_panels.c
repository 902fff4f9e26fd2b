// A tile of a product in AVX2, a slice of the sum at a time, from panels of b that stay in the
// first cache. It passes over the zeros of a: behind a ReLU, half or more of the activations and of
// their gradients are zero. Each row of a becomes a list of its other terms, which pick rows of the
// panel.
#include "mlp/ops/cpu/tile.h"
#include "runtime/base/vector.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <pthread.h>

#define AVX2 __attribute__((target("avx2,fma,popcnt")))

enum { SLICE = 96, REGISTERS = TILE_PANEL / 8, COPY_PITCH = TILE_SHORT + TILE_LINE };

// The lists of a tile's rows, one after the other. Each store of eight may run over.
typedef struct TermLists {
    float values[TILE_SHORT * SLICE + 8];
    uint8_t terms[TILE_SHORT * SLICE + 8];
    int starts[TILE_SHORT + 1];
} TermLists;

typedef struct PanelRoom {
    float panel[SLICE][TILE_PANEL];
    float copy[SLICE][COPY_PITCH]; // of an a that is transposed
    TermLists lists;
} PanelRoom;

_Static_assert(sizeof(PanelRoom) <= TILE_ROOM_BYTES, "it fits");

// For each set of eight bits, the places of its ones, a byte each.
static uint64_t places_of_ones[256];

static void find_places(void) {
    for (int bits = 0; bits < 256; bits++) {
        for (int place = 7; place >= 0; place--) {
            if (bits >> place & 1) {
                places_of_ones[bits] = places_of_ones[bits] << 8 | (uint64_t)place;
            }
        }
    }
}

AVX2 PORTABLE __m256 load_8(Operand from, int row, int column) {
    const void *at = operand_row(from, row) + (size_t)column * type_size(from.type);
    return from.type == TYPE_F32 ? _mm256_loadu_ps(at)
                                 : _mm256_castsi256_ps(_mm256_slli_epi32(
                                       _mm256_cvtepu16_epi32(_mm_loadu_si128(at)), 16));
}

// Eight rows by eight columns, transposed.
AVX2 PORTABLE void load_transposed(__m256 v[8], Operand from, int row, int column) {
    __m256 pairs[8], quads[8];
    UNROLLED(i, 4) {
        __m256 even = load_8(from, row + 2 * (int)i, column),
               odd = load_8(from, row + 2 * (int)i + 1, column);
        pairs[2 * i] = _mm256_unpacklo_ps(even, odd);
        pairs[2 * i + 1] = _mm256_unpackhi_ps(even, odd);
    }
    UNROLLED(i, 4) {
        ptrdiff_t first = i / 2 * 4 + i % 2;
        quads[2 * i] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0x44);
        quads[2 * i + 1] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0xee);
    }
    UNROLLED(i, 4) {
        v[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        v[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

AVX2 static void pack_panel(float (*panel)[TILE_PANEL], Operand b, bool transposed, int terms,
                            int columns) {
    for (int term = 0; !transposed && term < terms; term++) {
        for (int column = 0; column < columns; column += 8) {
            _mm256_store_ps(&panel[term][column], load_8(b, term, column));
        }
    }
    for (int column = 0; transposed && column < columns; column += 8) {
        for (int term = 0; term < terms; term += 8) {
            __m256 v[8];
            load_transposed(v, b, column, term);
            UNROLLED(i, 8) {
                _mm256_store_ps(&panel[term + i][column], v[i]);
            }
        }
    }
}

AVX2 PORTABLE void list_row(TermLists *lists, int to, Operand a, int row, int terms) {
    int end = lists->starts[to];
    for (int term = 0; term < terms; term += 8) {
        __m256 v = load_8(a, row, term);
        int kept = _mm256_movemask_ps(_mm256_cmp_ps(v, _mm256_setzero_ps(), _CMP_NEQ_UQ));
        __m256i order = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)&places_of_ones[kept]));
        uint64_t numbers = places_of_ones[kept] + (uint64_t)term * 0x0101010101010101;
        _mm256_storeu_ps(lists->values + end, _mm256_permutevar8x32_ps(v, order));
        memcpy(lists->terms + end, &numbers, sizeof numbers);
        end += __builtin_popcount((unsigned)kept);
    }
    lists->starts[to + 1] = end;
}

AVX2 static void list_rows(PanelRoom *room, Operand a, int rows, int terms) {
    for (int row = 0; row < rows; row++) {
        list_row(&room->lists, row, a, row, terms);
    }
}

// The copy has a pitch that is not a power of two, and zeros up to a multiple of eight terms.
AVX2 static void list_columns(PanelRoom *room, Operand a, int columns, int terms) {
    float(*copy)[COPY_PITCH] = room->copy;
    _Alignas(64) float turned[8][SLICE];
    for (int term = 0; term < terms; term++) {
        copy_vector(copy[term], TYPE_F32, operand_row(a, term), a.type, columns);
    }
    memset(copy + terms, 0, (size_t)(round_up(terms, 8) - terms) * sizeof *copy);
    for (int column = 0; column < columns; column += 8) {
        for (int term = 0; term < terms; term += 8) {
            __m256 v[8];
            load_transposed(
                v, (Operand){.values = (const char *)copy, .pitch = COPY_PITCH, .type = TYPE_F32},
                term, column);
            UNROLLED(i, 8) {
                _mm256_store_ps(&turned[i][term], v[i]);
            }
        }
        for (int i = 0; i < 8; i++) {
            list_row(&room->lists, column + i,
                     (Operand){.values = (const char *)turned, .pitch = SLICE, .type = TYPE_F32}, i,
                     terms);
        }
    }
}

// A sanitizer would make this loop many times slower. It reads only the lists and the panel.
AVX2 __attribute__((no_sanitize("address", "undefined"), noinline)) static void
multiply_lists(const TermLists *lists, PanelSlice slice) {
    ptrdiff_t pitch = slice.pitch;
    float *sums = slice.sums;
    for (int row = 0; row < slice.rows; row++, sums += pitch) {
        __m256 v[REGISTERS];
        slice_fetch_ahead(&slice, row);
        UNROLLED(i, TILE_PANEL / TILE_LINE) {
            __builtin_prefetch(sums + 2 * pitch + i * TILE_LINE, 1);
        }
        UNROLLED(i, REGISTERS) {
            v[i] = slice.accumulate ? _mm256_load_ps(sums + 8 * i) : _mm256_setzero_ps();
        }
        for (ptrdiff_t at = lists->starts[row], end = lists->starts[row + 1]; at < end; at++) {
            __m256 factor = _mm256_set1_ps(lists->values[at]);
            const float *picked = slice.panel + (ptrdiff_t)lists->terms[at] * TILE_PANEL;
            UNROLLED(i, REGISTERS) {
                v[i] = _mm256_fmadd_ps(factor, _mm256_load_ps(picked + 8 * i), v[i]);
            }
        }
        UNROLLED(i, REGISTERS) {
            _mm256_store_ps(sums + 8 * i, v[i]);
        }
    }
}

// Packed panels lie slice after slice.
static ptrdiff_t packed_place(int n, int first, int terms, int column) {
    return first * round_up(n, TILE_PANEL) + (ptrdiff_t)column * terms;
}

// Blocks of rows do more terms in the same time, so lists win only below some share of non-zeros.
// That is lower where AVX-512 doubles a block's speed, which on Zen 4 it does not.
static bool lists_are_faster(const MatmulArgs *args, const TermLists *lists, PanelSlice slice,
                             bool avx512) {
    int kept = lists->starts[slice.rows], all = (int)round_up(slice.rows, BLOCK_ROWS) * slice.terms;
    return !args->scoring ||
           100 * kept < (avx512 && !__builtin_cpu_is("amdfam19h") ? 35 : 75) * all;
}

AVX2 void tile_multiply_panels(const MatmulArgs *args, Tile tile, float *sums, void *room) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_places);
    PanelRoom *own = room;
    if (!args->b_panels) { // a narrow tile leaves some columns unpacked
        memset(own->panel, 0, sizeof own->panel);
    }
    bool avx512 = !tile_avx2_is_best(), fetches = args->b_panels && tile.rows >= 16;
    own->lists.starts[0] = 0;
    for (int first = 0; first < args->k; first += SLICE) {
        PanelSlice slice = {.rows = tile.rows,
                            .terms = MIN(SLICE, args->k - first),
                            .panel = own->panel[0],
                            .pitch = tile_pitch(tile),
                            .accumulate = first > 0};
        slice.ahead = fetches ? (int)divide_up(slice.terms * TILE_PANEL / TILE_LINE, tile.rows) : 0;
        Operand a = tile_a(args, tile, first);
        (args->a_transposed ? list_columns : list_rows)(own, a, tile.rows, slice.terms);
        bool listed = lists_are_faster(args, &own->lists, slice, avx512);
        for (int column = 0; column < tile.columns; column += TILE_PANEL) {
            slice.columns = MIN(TILE_PANEL, tile.columns - column);
            slice.sums = sums + column;
            if (args->b_panels) {
                slice.panel = args->b_panels +
                              packed_place(args->n, first, slice.terms, tile.column + column);
            } else {
                pack_panel(own->panel, tile_b(args, (Tile){.column = tile.column + column}, first),
                           args->b_transposed, slice.terms, slice.columns);
            }
            if (listed) {
                multiply_lists(&own->lists, slice);
            } else {
                (avx512 ? slice_multiply_avx512 : slice_multiply_avx2)(&slice, a);
            }
        }
    }
}
#endif

int64_t mlp_cpu_packed_count(int n, int k) {
    return tile_has_avx2() ? round_up(n, TILE_PANEL) * k : 0;
}

void mlp_cpu_pack(UNUSED float *panels, UNUSED const float *weights, UNUSED int n, UNUSED int k) {
#ifdef __x86_64__
    MatmulArgs args = {
        .n = n, .k = k, .b = weights, .b_transposed = true, .precision = PRECISION_FP32};
    for (int first = 0; first < k; first += SLICE) {
        int terms = MIN(SLICE, k - first);
        for (int column = 0; column < n; column += TILE_PANEL) {
            pack_panel((void *)(panels + packed_place(n, first, terms, column)),
                       tile_b(&args, (Tile){.column = column}, first), true, terms,
                       MIN(TILE_PANEL, n - column));
        }
    }
#endif
}
