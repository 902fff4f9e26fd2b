#include "data/arrays/array.h"

#include "runtime/base/files.h"
#include "runtime/base/vector.h"

#include <float.h>

#define INTEGER_TYPES(X)  \
    X(TYPE_I8, int8_t)    \
    X(TYPE_I16, int16_t)  \
    X(TYPE_I32, int32_t)  \
    X(TYPE_I64, int64_t)  \
    X(TYPE_U8, uint8_t)   \
    X(TYPE_U16, uint16_t) \
    X(TYPE_U32, uint32_t) \
    X(TYPE_U64, uint64_t)

size_t array_row_bytes(const Array *array) {
    return type_size(array->type) * (size_t)array->width;
}

Array array_contiguous(char *name, int descriptor, int64_t offset, Type type, int64_t rows,
                       int width) {
    return (Array){.name = name,
                   .descriptor = descriptor,
                   .type = type,
                   .rows = rows,
                   .width = width,
                   .chunk_rows = MAX(rows, 1),
                   .offsets = memory_copy(&offset, sizeof offset)};
}

static void read_by_column(const Array *array, int64_t first, int64_t count, char *values) {
    size_t size = type_size(array->type);
    AUTO_FREE char *column = memory_resize(NULL, (size_t)count, size);
    for (int c = 0; c < array->width; c++) {
        file_read_at(array->descriptor, array->name, column, count * size,
                     array->offsets[0] + (c * array->rows + first) * (int64_t)size);
        for (int64_t row = 0; row < count; row++) {
            memcpy(values + (row * array->width + c) * size, column + row * size, size);
        }
    }
}

int64_t array_locate(const Array *array, int64_t row, int64_t count, int64_t *offset) {
    int64_t within = row % array->chunk_rows;
    *offset = array->offsets[row / array->chunk_rows] + within * (int64_t)array_row_bytes(array);
    return MIN(count, array->chunk_rows - within);
}

void array_read(const Array *array, int64_t first, int64_t count, void *values) {
    if (count == 0 || array->width == 0) {
        return;
    }
    if (!array->offsets) {
        array->read(array, first, count, values);
        return;
    }
    if (array->by_column) {
        read_by_column(array, first, count, values);
        return;
    }
    int64_t row_bytes = (int64_t)array_row_bytes(array);
    for (int64_t done = 0, take, offset; done < count; done += take) {
        take = array_locate(array, first + done, count - done, &offset);
        file_read_at(array->descriptor, array->name, (char *)values + done * row_bytes,
                     (size_t)(take * row_bytes), offset);
    }
}

// A rectangle without gaps is one long row, which vectorises.
static ValueBlock flatten(ValueBlock block) {
    if (block.from_stride == block.columns && block.to_stride == block.columns) {
        block.columns *= block.rows;
        block.rows = 1;
    }
    return block;
}

// NOLINTBEGIN(*-macro-parentheses, *-signed-char-misuse)
#define CONVERT_CASE(name, Value)                                                    \
    case name:                                                                       \
        for (int64_t row = 0; row < block.rows; row++) {                             \
            const Value *from = (const Value *)block.from + row * block.from_stride; \
            for (int64_t c = 0; c < block.columns; c++) {                            \
                to[row * block.to_stride + c] = (Result)from[c];                     \
            }                                                                        \
        }                                                                            \
        break;

VECTORISED static void convert_to_floats(ValueBlock block, float *to) {
    typedef float Result;
    switch (block.type) {
        INTEGER_TYPES(CONVERT_CASE)
        CONVERT_CASE(TYPE_F32, float)
        CONVERT_CASE(TYPE_F64, double)
    default:
        break;
    }
}

VECTORISED static void convert_integers(ValueBlock block, uint64_t *to) {
    typedef uint64_t Result;
    switch (block.type) {
        INTEGER_TYPES(CONVERT_CASE)
    default:
        break;
    }
}
// NOLINTEND(*-macro-parentheses, *-signed-char-misuse)

void values_to_floats(ValueBlock block, float *to) {
    convert_to_floats(flatten(block), to);
}

// The magnitude from which such floats skip whole numbers.
static double exact_limit(Type type, int float_bits) {
    int own = type == TYPE_F32 ? FLT_MANT_DIG : DBL_MANT_DIG;
    return ldexp(1, float_bits ? MIN(float_bits, own) : own);
}

int64_t values_to_ids(ValueBlock block, uint64_t *to, uint64_t missing, double *bad) {
    if (!type_is_float(block.type)) {
        convert_integers(flatten(block), to);
        return -1;
    }
    double limit = exact_limit(block.type, block.float_bits);
    for (int64_t row = 0; row < block.rows; row++) {
        for (int64_t c = 0; c < block.columns; c++) {
            int64_t at = row * block.from_stride + c;
            double value = block.type == TYPE_F32 ? ((const float *)block.from)[at]
                                                  : ((const double *)block.from)[at];
            if (!isnan(value) && (value != floor(value) || fabs(value) >= limit)) {
                *bad = value;
                return row;
            }
            to[row * block.to_stride + c] = isnan(value) ? missing : (uint64_t)(int64_t)value;
        }
    }
    return -1;
}
