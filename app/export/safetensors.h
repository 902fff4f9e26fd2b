// Writes a safetensors file: its tensors are declared first, and then filled in pieces.
#pragma once

#include "runtime/base/numeric.h"

typedef struct FileTensor {
    char *name;
    Type type;             // TYPE_I64 stands for unsigned ids
    int64_t rows, columns; // a vector has 0 columns
    int64_t place;         // in the file, of the next value to write
} FileTensor;

typedef struct TensorFile {
    const char *name;
    int descriptor;
} TensorFile;

// Lays the tensors out in their order, which keeps them aligned if wider types come first.
// Messages call the file `name`.
TensorFile tensor_file_begin(int descriptor, const char *name, FileTensor *tensors, int count);
void tensor_file_append(const TensorFile *file, FileTensor *tensor, const void *values,
                        int64_t rows);

// Whether a header's `dtype` is one that an export has, and then which.
bool tensor_type_named(const char *name, Type *type);

// Whether a file holds the weights of an export.
bool tensor_file_is_export(const char *path, const void *context);
