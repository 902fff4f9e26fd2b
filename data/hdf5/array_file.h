// Reads HDF5 files of plain arrays, of any layout and numeric type, as checkpoints hold them.
// Whatever is amiss is bad input.
#pragma once

#include "runtime/base/names.h"
#include "runtime/base/numeric.h"

typedef struct ArrayFile ArrayFile;

typedef struct ArrayShape {
    int64_t rows, columns; // a vector has 0 columns
} ArrayShape;

ArrayFile *array_file_open(const char *path);
void array_file_close(ArrayFile *file);

// The paths of all arrays, without the first slash.
Names array_file_names(ArrayFile *file);
bool array_file_has(ArrayFile *file, const char *name);
ArrayShape array_file_shape(ArrayFile *file, const char *name);

// Fails unless the array has this shape.
void array_file_expect(ArrayFile *file, const char *name, ArrayShape shape);

// Reads whole rows as `type`. TYPE_I64 takes integers, and negative ones wrap.
void array_file_read(ArrayFile *file, const char *name, Type type, int64_t first, int64_t count,
                     void *values);
