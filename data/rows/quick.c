#include "data/rows/quick.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WIDE __attribute__((target("avx2"), always_inline)) static inline

WIDE int64_t word_at(const Cell *cell) {
    int64_t word;
    memcpy(&word, cell->at, sizeof word);
    return word;
}

WIDE __m256i at_most(__m256i bytes, char most) {
    return _mm256_cmpeq_epi8(_mm256_min_epu8(bytes, _mm256_set1_epi8(most)), bytes);
}

WIDE __m256i hex_values(__m256i digits, __m256i *valid) {
    __m256i letters = _mm256_sub_epi8(_mm256_or_si256(digits, _mm256_set1_epi8(0x20)),
                                      _mm256_set1_epi8('A' ^ '0'));
    __m256i nibbles =
        _mm256_blendv_epi8(_mm256_add_epi8(letters, _mm256_set1_epi8(10)), digits, *valid);
    *valid = _mm256_or_si256(*valid, at_most(letters, 5));
    __m128i reverse = _mm_setr_epi8(6, 4, 2, 0, -1, -1, -1, -1, 14, 12, 10, 8, -1, -1, -1, -1);
    return _mm256_shuffle_epi8(_mm256_maddubs_epi16(nibbles, _mm256_set1_epi16(1 << 8 | 16)),
                               _mm256_broadcastsi128_si256(reverse));
}

WIDE __m256i decimal_values(__m256i digits) {
    __m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    __m256i halves = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
    return _mm256_add_epi64(_mm256_mul_epu32(halves, _mm256_set1_epi64x(10000)),
                            _mm256_srli_epi64(halves, 32));
}

// Each cell is a 64-bit lane. Its digits are moved to the lane's end, with zeros before them.
WIDE uint64_t read_four(QuickKind kind, const Cell *cells, void *values) {
    __m256i lengths = _mm256_permute4x64_epi64(
        _mm256_unpackhi_epi64(_mm256_loadu_si256((const __m256i *)cells),
                              _mm256_loadu_si256((const __m256i *)(cells + 2))),
        0xd8);
    __m256i words = _mm256_setr_epi64x(word_at(cells), word_at(cells + 1), word_at(cells + 2),
                                       word_at(cells + 3));
    __m256i shifts = _mm256_sub_epi64(_mm256_set1_epi64x(64), _mm256_slli_epi64(lengths, 3));
    __m256i digits = _mm256_sllv_epi64(_mm256_xor_si256(words, _mm256_set1_epi8('0')), shifts);
    __m256i valid = at_most(digits, 9), ones = _mm256_set1_epi8(-1);
    __m256i empty = _mm256_cmpeq_epi64(lengths, _mm256_setzero_si256());
    __m256i result = kind == QUICK_HEX_IDS ? hex_values(digits, &valid)
                                           : _mm256_or_si256(decimal_values(digits), empty);
    if (kind == QUICK_NUMBERS) {
        __m128i narrow = _mm256_castsi256_si128(
            _mm256_permutevar8x32_epi32(result, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0)));
        _mm_storeu_ps(values, _mm_blendv_ps(_mm_cvtepi32_ps(narrow), _mm_set1_ps(NAN),
                                            _mm_castsi128_ps(narrow)));
    } else {
        _mm256_storeu_si256(values, result);
    }
    // The shift of a cell that is too long is negative.
    __m256i good = _mm256_andnot_si256(shifts, _mm256_cmpeq_epi64(valid, ones));
    return (uint64_t)_mm256_movemask_pd(_mm256_castsi256_pd(good)) ^ 15;
}

WIDE uint64_t read_cells(QuickKind kind, const Cell *cells, int count, void *values) {
    size_t size = kind == QUICK_NUMBERS ? sizeof(float) : sizeof(uint64_t);
    uint64_t left = 0;
    if (count < 4) {
        Cell padded[4] = {cells[0], cells[count > 1], cells[count - 1], cells[0]};
        uint64_t four[4];
        left = read_four(kind, padded, four) & quick_none(count);
        memcpy(values, four, (size_t)count * size);
        return left;
    }
    for (int next = 0; next < count; next += 4) {
        int first = MIN(next, count - 4);
        left |= read_four(kind, cells + first, (char *)values + (size_t)first * size) << first;
    }
    return left;
}

__attribute__((target("avx2"))) static uint64_t read_wide(QuickKind kind, const Cell *cells,
                                                          int count, void *values) {
    return kind == QUICK_HEX_IDS       ? read_cells(QUICK_HEX_IDS, cells, count, values)
           : kind == QUICK_DECIMAL_IDS ? read_cells(QUICK_DECIMAL_IDS, cells, count, values)
                                       : read_cells(QUICK_NUMBERS, cells, count, values);
}
#endif

uint64_t quick_read(QuickKind kind, const Cell *cells, int count, void *values) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        return read_wide(kind, cells, count, values);
    }
#endif
    (void)kind, (void)cells, (void)values;
    return quick_none(count);
}
