// Rows of typed numbers in a file: a dataset of HDF5, a NumPy array, or a raw binary file.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Little-endian, like every host that this program runs on.
typedef enum ValueType {
    VALUE_I8,
    VALUE_I16,
    VALUE_I32,
    VALUE_I64,
    VALUE_U8,
    VALUE_U16,
    VALUE_U32,
    VALUE_U64,
    VALUE_F32,
    VALUE_F64,
} ValueType;

typedef struct Array Array;

struct Array {
    char *name;     // for messages: "FILE: /dense"
    int descriptor; // not owned
    ValueType type;
    int float_bits; // of the significand, where the file has floats of another size than `type`
    int64_t rows;
    int width;
    bool by_column; // Fortran's order, in one chunk
    int64_t chunk_rows;
    int64_t *offsets; // of each chunk in the file; NULL if only a library can read the array
    // For that case:
    int64_t handle;
    void (*read)(const Array *array, int64_t first, int64_t count, void *values);
    void (*release)(Array *array);
};

size_t value_size(ValueType type);
size_t array_row_bytes(const Array *array);

// An array of one chunk. It takes over `name`.
Array array_contiguous(char *name, int descriptor, int64_t offset, ValueType type, int64_t rows,
                       int width);
void array_free(Array *array);

// Whole rows, in the array's own type. Any thread may call it.
void array_read(const Array *array, int64_t first, int64_t count, void *values);

// A rectangle of values to convert. Strides are in values.
typedef struct ValueBlock {
    const void *from;
    ValueType type;
    int64_t rows, columns, from_stride, to_stride;
    int float_bits; // as in Array
} ValueBlock;

void values_to_floats(ValueBlock block, float *to);

// The magnitude from which the array's floats skip whole numbers.
double values_exact_limit(ValueType type, int float_bits);

// Equal numbers give equal ids, whatever their type, and NaN gives `missing`. Returns -1, or the
// first row with a fraction or with a float so large that it may be rounded, and that in *bad.
int64_t values_to_ids(ValueBlock block, uint64_t *to, uint64_t missing, double *bad);
