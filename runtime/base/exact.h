// Sums of floats that do not depend on the order of their terms, so that threads may add to them
// in any order. Each term goes, as an integer, into the limb for its range of exponents.
#pragma once

#include "runtime/base/atomic.h"

enum { EXACT_LIMBS = 32 };

// {0} is zero. It holds 2^31 terms without error. A term that is not finite counts as about 2^128.
typedef struct ExactSum {
    int64_t limbs[EXACT_LIMBS];
} ExactSum;

PORTABLE int exact_limb(float term) {
    return (int)(float_bits(term) >> 26 & 31U);
}

PORTABLE int64_t exact_units(float term) {
    uint32_t bits = float_bits(term), exponent = bits >> 23 & 255U;
    int64_t mantissa = exponent ? (bits & 0x7fffffU) | 0x800000U : (bits & 0x7fffffU) * 2;
    int64_t units = mantissa << (exponent & 7U);
    return bits >> 31 ? -units : units;
}

// By one thread.
PORTABLE void exact_add(ExactSum *sum, float term) {
    sum->limbs[exact_limb(term)] += exact_units(term);
}

PORTABLE double exact_value(const ExactSum *sum) {
    double value = 0, unit = 0x1p-150;
    for (int limb = 0; limb < EXACT_LIMBS; limb++) {
        value += (double)sum->limbs[limb] * unit;
        unit *= 256;
    }
    return value;
}
