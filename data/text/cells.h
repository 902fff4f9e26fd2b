// The values of cells. A function that can fail returns NULL, or what is wrong with the cell.
// Cells must be trimmed, except for the quick functions.
#pragma once

#include "data/import/spec.h"
#include "data/text/records.h"
#include "runtime/numeric.h"

// Empty, NA, N/A, null, NaN, None and their like in any letter case, or one of `more`.
bool cell_is_missing(Cell cell, const Names *more);

// 1 for true, 0 for false, else -1.
int cell_boolean(Cell cell);

// A finite number, perhaps with marks between its thousands. `decimal` decides only for a cell such
// as 1,234, which could be either.
const char *cell_number(Cell cell, Decimal decimal, double *value);

// The decimal mark that a number proves, or DECIMAL_DETECT.
Decimal cell_decimal(Cell cell);

// A whole number of 64 bits, signed or not, perhaps with zeros after a decimal mark.
bool cell_whole(Cell cell, uint64_t *value);

const char *cell_id(Cell cell, IdFormat format, uint64_t *id);

// The id of a cell that was a number before it became text.
const char *cell_numeric_id(Cell cell, uint64_t *id);

// The quick functions take the most common cells without a branch on their content. They read
// eight bytes, and return false for anything else.

#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))

// The high bit of each ASCII byte that lies from `low` to `high`.
PORTABLE uint64_t bytes_between(uint64_t word, unsigned low, unsigned high) {
    return (word + EACH_BYTE(0x80 - low)) & ~(word + EACH_BYTE(0x7f - high)) & EACH_BYTE(0x80);
}

// Up to eight bytes, filled up in front with the digit 0.
PORTABLE uint64_t cell_word(Cell cell) {
    uint64_t word, half = 4 * ((8 - cell.length) & 15);
    memcpy(&word, cell.at, sizeof word);
    return ((word ^ EACH_BYTE('0')) << half << half) ^ EACH_BYTE('0');
}

// Up to eight hex digits. None is 0.
PORTABLE bool cell_quick_hex(Cell cell, uint64_t *id) {
    uint64_t word = cell_word(cell);
    uint64_t letters = bytes_between(word | EACH_BYTE(0x20), 'a', 'f');
    uint64_t x = __builtin_bswap64((word & EACH_BYTE(0x0f)) + (letters >> 7) * 9);
    x = (x | x >> 4) & 0x00ff00ff00ff00ffULL;
    x = (x | x >> 8) & 0x0000ffff0000ffffULL;
    *id = (uint32_t)(x | x >> 16);
    return (cell.length <= 8) &
           (((bytes_between(word, '0', '9') | letters) & ~word) == EACH_BYTE(0x80));
}

// Up to eight decimal digits. None is 0.
PORTABLE bool cell_quick_digits(Cell cell, uint32_t *value) {
    uint64_t word = cell_word(cell), x = word & EACH_BYTE(0x0f);
    x = (x * 10 + (x >> 8)) & 0x00ff00ff00ff00ffULL;
    x = (x * 100 + (x >> 16)) & 0x0000ffff0000ffffULL;
    *value = (uint32_t)(x * 10000 + (x >> 32));
    return (cell.length <= 8) & ((bytes_between(word, '0', '9') & ~word) == EACH_BYTE(0x80));
}
