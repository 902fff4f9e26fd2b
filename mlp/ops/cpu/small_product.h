// One thread's product of fp32 matrices that lie in its cache.
#pragma once

#include "runtime/base/numeric.h"

enum { SMALL_ROWS = 8, SMALL_COLUMNS = 32 };

// c [rows][columns] = or += a [rows][terms] b [terms][columns]. Each sum takes its terms in order.
typedef struct SmallProduct {
    int rows, columns, terms; // the first two are multiples of SMALL_ROWS and SMALL_COLUMNS
    const float *a, *b;
    float *c;
    ptrdiff_t a_row_step, a_term_step, b_pitch, c_pitch;
    bool accumulate;
} SmallProduct;

typedef void SmallMultiply(const SmallProduct *product);

SmallMultiply *small_multiply_for_this_cpu(void);
