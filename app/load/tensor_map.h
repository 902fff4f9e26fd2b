// Reads a safetensors file in place. Anything amiss is bad input.
#pragma once

#include "runtime/base/json.h"
#include "runtime/base/numeric.h"

typedef struct TensorMap {
    const char *path; // for messages
    const char *bytes;
    size_t size;
    const Json *header;
    size_t data_start;
} TensorMap;

typedef struct MappedTensor {
    const char *values;    // NULL if there is no such tensor
    Type type;             // TYPE_I64 stands for unsigned ids
    int64_t rows, columns; // a vector has 0 columns
} MappedTensor;

const char *tensor_type_name(Type type); // a header's `dtype`

// The file stays mapped, read-only and shared, as long as the current scope.
TensorMap tensor_map_open(const char *path);
// The same for a file's content, aligned to 8 bytes.
TensorMap tensor_map_of(const char *bytes, size_t size, const char *path);

// The tensor OWNER/LEAF. The second requires it, with the type and shape of `wanted`.
MappedTensor tensor_map_find(const TensorMap *map, const char *owner, const char *leaf);
const char *tensor_map_get(const TensorMap *map, const char *name, MappedTensor wanted);

__attribute__((noreturn, format(printf, 2, 3))) void fail_damaged_export(const char *path,
                                                                         const char *format, ...);
