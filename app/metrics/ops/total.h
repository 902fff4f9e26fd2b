// A sum of doubles that does not depend on their order, and so not on threads or ranks. It keeps
// 48 bits of each term, and belongs to one thread, or one block of a GPU. Totals add up limb by
// limb.
#pragma once

#include "runtime/base/exact.h"

#include <float.h>

// On a GPU, `word` is in a block's shared memory.
PORTABLE void word_add(int64_t *word, int64_t value) {
#ifdef __CUDA_ARCH__
    shared_add64(word, value);
#else
    *word += value;
#endif
}

PORTABLE void total_add(ExactSum *total, double term) {
    float high = (float)MIN(term, FLT_MAX), low = (float)(MIN(term, FLT_MAX) - high);
    word_add(&total->limbs[exact_limb(high)], exact_units(high));
    word_add(&total->limbs[exact_limb(low)], exact_units(low));
}
