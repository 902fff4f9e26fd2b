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
    const char *name; // for messages
    int descriptor;
    FileTensor **tensors;
    int count;
} TensorFile;

// The result belongs to the current scope.
FileTensor *tensor_file_declare(TensorFile *file, FileTensor tensor);

// Lays the tensors out in their order, but wider types first, which keeps all aligned.
void tensor_file_begin(const TensorFile *file);
void tensor_file_append(const TensorFile *file, FileTensor *tensor, const void *values,
                        int64_t rows);

// Whether this program wrote a file, with ids named TABLE/`leaf` as its first tensor.
bool tensor_file_begins_with(const char *path, const void *leaf);
