// A sum of doubles that does not depend on their order, and so not on threads or ranks. It keeps
// 48 bits of each term, and belongs to one thread. Totals add up limb by limb.
#pragma once

#include "runtime/base/exact.h"

#include <float.h>

static inline void total_add(ExactSum *total, double term) {
    float high = (float)MIN(term, FLT_MAX), low = (float)(MIN(term, FLT_MAX) - high);
    total->limbs[exact_limb(high)] += exact_units(high);
    total->limbs[exact_limb(low)] += exact_units(low);
}
