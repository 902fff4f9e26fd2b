// Files that have an array for each column, as an Arrow stream: HDF5 by column, and .npz.
#pragma once

#include "data/arrays/array.h"
#include "data/arrow/abi.h"
#include "runtime/base/names.h"

typedef struct ColumnArray ColumnArray;

struct ColumnArray {
    char *name;
    Array array; // {0} for a column that is not used
    int width;   // the values in a row, from the array's column `first`; several are a list
    int first;
    const char *format; // Arrow's, where it is not that of the array's type
    int64_t factor; // of a time, which is missing at INT64_MIN: what makes it that format's; else 0
    Names (*read_texts)(const ColumnArray *column, int64_t first, int64_t count); // or NULL
};

// Arrays of unequal length are bad input. The stream lasts as long as the current scope.
struct ArrowArrayStream *array_stream_open(const ColumnArray *columns, int count, int64_t *rows);
