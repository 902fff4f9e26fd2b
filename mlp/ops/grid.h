// How ops are given their matrices.
#pragma once

#include "runtime/base/numeric.h"

typedef struct Grid {
    int rows, width;
    Type type;
} Grid;

// The backward pass of ReLU and dropout: a gradient is multiplied by `scale` where `output` is
// above zero, and is zero elsewhere. Without an `output` it is nothing.
typedef struct Mask {
    const void *output;
    float scale;
    const uint8_t *fired; // that the product which made `output` was given, or NULL
} Mask;

// Where a cell of a result goes: it is added to what is there if `accumulate`, and then masked.
typedef struct CellDestination {
    void *values; // NULL if the result is not wanted
    bool accumulate;
    Mask mask;
} CellDestination;

// Each row's `fields` vectors, which lie one after the other, or where `index` says.
typedef struct FieldVectors {
    const void *values;
    const int32_t *index; // [rows][fields], or NULL
    int fields, stride;
} FieldVectors;
