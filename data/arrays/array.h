// Rows of typed numbers in a file: a dataset of HDF5, a NumPy array, or a raw binary file.
// An array lasts as long as the scope in which it was made.
#pragma once

#include "runtime/base/numeric.h"

typedef struct Array Array;

struct Array {
    char *name; // for messages: "FILE: /dense"
    int descriptor;
    Type type;      // any but the floats of 16 bits
    int float_bits; // of the significand, where the file has floats of another size than `type`
    int64_t rows;
    int width;
    bool by_column; // Fortran's order, in one chunk
    int64_t chunk_rows;
    int64_t *offsets; // of each chunk in the file; NULL if only a library can read the array
    // For that case:
    int64_t handle;
    void (*read)(const Array *array, int64_t first, int64_t count, void *values);
};

size_t array_row_bytes(const Array *array);

// An array of one chunk.
Array array_contiguous(char *name, int descriptor, int64_t offset, Type type, int64_t rows,
                       int width);

// The place in the file of a row of an array with offsets, and how many of `count` rows follow on.
int64_t array_locate(const Array *array, int64_t row, int64_t count, int64_t *offset);

// Whole rows, in the array's own type. Any thread may call it.
void array_read(const Array *array, int64_t first, int64_t count, void *values);

// A rectangle of values to convert. Strides are in values.
typedef struct ValueBlock {
    const void *from;
    Type type;
    int64_t rows, columns, from_stride, to_stride;
    int float_bits; // as in Array
} ValueBlock;

void values_to_floats(ValueBlock block, float *to);

// Equal numbers give equal ids, whatever their type, and NaN gives `missing`. Returns -1, or the
// first row with a fraction or with a float so large that it may be rounded, and that in *bad.
int64_t values_to_ids(ValueBlock block, uint64_t *to, uint64_t missing, double *bad);
