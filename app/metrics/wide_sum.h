// An exact sum of doubles of any size, which so depends on neither their order nor the ranks.
// ExactSum has the range of a float, which the square of a float's error can leave at either end.
#pragma once

#include <stdint.h>

enum { WIDE_SUM_DIGITS = 90 };

// {0} is zero. It holds 2^39 terms, and sums add up digit by digit.
typedef struct WideSum {
    int64_t digits[WIDE_SUM_DIGITS];
} WideSum;

void wide_sum_add(WideSum *sum, double term); // finite, and not negative
double wide_sum_value(const WideSum *sum);
