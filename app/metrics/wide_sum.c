#include "app/metrics/wide_sum.h"

#include <math.h>
#include <string.h>

// The lowest digit counts in units of the least double, 2^LEAST_EXPONENT.
enum { DIGIT_BITS = 24, FRACTION_BITS = 52, LEAST_EXPONENT = -1074 };

void wide_sum_add(WideSum *sum, double term) {
    uint64_t bits, one = (uint64_t)1 << FRACTION_BITS;
    memcpy(&bits, &term, sizeof bits);
    int exponent = (int)(bits >> FRACTION_BITS & 0x7ff), place = exponent ? exponent - 1 : 0;
    unsigned __int128 units = (bits & (one - 1)) | (exponent ? one : 0);
    units <<= place % DIGIT_BITS;
    for (int digit = place / DIGIT_BITS; units > 0; digit++, units >>= DIGIT_BITS) {
        sum->digits[digit] += (int64_t)(units & ((1 << DIGIT_BITS) - 1));
    }
}

double wide_sum_value(const WideSum *sum) {
    double value = 0;
    for (int digit = 0; digit < WIDE_SUM_DIGITS; digit++) {
        value += ldexp((double)sum->digits[digit], digit * DIGIT_BITS + LEAST_EXPONENT);
    }
    return value;
}
