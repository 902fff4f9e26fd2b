// Reads the most common cells, up to eight digits and nothing else, four at a time.
#pragma once

#include "data/rows/cells.h"

enum { QUICK_CELLS = 64 };

typedef enum QuickKind { QUICK_HEX_IDS, QUICK_DECIMAL_IDS, QUICK_NUMBERS } QuickKind;

// Takes up to QUICK_CELLS neighbouring cells, reads eight bytes at each, and stores uint64_t ids or
// float numbers. Returns a bit for each cell that is left to the general path: without AVX2, all.
uint64_t quick_read(QuickKind kind, const Cell *cells, int count, void *values);

static inline uint64_t quick_none(int count) {
    return UINT64_MAX >> (QUICK_CELLS - count);
}
