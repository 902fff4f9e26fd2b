// Reads the most common cells, up to eight digits and nothing else, four at a time. Each function
// takes up to 64 neighbouring cells, reads eight bytes at each, and returns a bit for every cell
// that it has left to the general path. Without AVX2 that is all of them.
#pragma once

#include "data/text/records.h"

enum { QUICK_CELLS = 64 };

uint64_t quick_hex_ids(const Cell *cells, int count, uint64_t *ids);
uint64_t quick_decimal_ids(const Cell *cells, int count, uint64_t *ids);
uint64_t quick_numbers(const Cell *cells, int count, float *values);

static inline uint64_t quick_none(int count) {
    return UINT64_MAX >> (QUICK_CELLS - count);
}
