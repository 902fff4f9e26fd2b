// The values of Arrow arrays, as numbers and as the text that a CSV file would have for them.
#pragma once

#include "data/arrow/types.h"
#include "data/rows/digits.h"

// A place in an array, with its offset added. `type` is NULL for a null or a NaN, and is never a
// dictionary or runs.
typedef struct ArrowValue {
    const ArrowType *type;
    const struct ArrowArray *array;
    int64_t at;
} ArrowValue;

ArrowValue arrow_value(const ArrowType *type, const struct ArrowArray *array, int64_t index);

static inline bool arrow_is_null(const struct ArrowArray *array, int64_t at) {
    const uint8_t *valid = array->buffers[0];
    return array->null_count != 0 && valid && !(valid[at >> 3] >> (at & 7) & 1);
}

// Buffers need not be aligned.
static inline int64_t arrow_integer_at(const void *values, int64_t at, int size, bool is_unsigned) {
    uint64_t bits = 0;
    const char *from = (const char *)values + at * size;
    size == 8   ? memcpy(&bits, from, 8)
    : size == 4 ? memcpy(&bits, from, 4)
    : size == 2 ? memcpy(&bits, from, 2)
                : memcpy(&bits, from, 1);
    int spare = is_unsigned ? 0 : 64 - 8 * size;
    return (int64_t)(bits << spare) >> spare;
}

static inline int64_t arrow_integer(ArrowValue value) {
    return arrow_integer_at(value.array->buffers[1], value.at, value.type->size,
                            value.type->is_unsigned);
}

// Of an integer or a float.
static inline double arrow_number(ArrowValue value) {
    int64_t bits = arrow_integer(value);
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    return value.type->kind != ARROW_FLOAT
               ? value.type->is_unsigned ? (double)(uint64_t)bits : (double)bits
           : value.type->size == 8 ? wide
           : value.type->size == 4 ? float_from_bits((uint32_t)bits)
                                   : f16_to_float((uint16_t)bits);
}

static inline bool arrow_is_numeric(const ArrowType *type) {
    return type->kind == ARROW_INTEGER || type->kind == ARROW_FLOAT;
}

static inline int arrow_significand_bits(const ArrowType *type) {
    return type->size == 8 ? 53 : type->size == 4 ? 24 : 11;
}

// Of text or bytes, as they are.
Cell arrow_bytes(ArrowValue value);

// Of anything but a list. It is trimmed, and may lie in the buffer.
enum { ARROW_TEXT_BYTES = 2 * NUMBER_TEXT_BYTES + 16 };
Cell arrow_text(ArrowValue value, char buffer[ARROW_TEXT_BYTES]);

// The items of a list are these of `values`, in its first child.
typedef struct ArrowItems {
    int64_t first, count;
} ArrowItems;

ArrowItems arrow_items(ArrowValue list);

static inline ArrowValue arrow_item(ArrowValue list, int64_t index) {
    return arrow_value(list.type->values, list.array->children[0], index);
}

// Adds any value as text; a list as in JSON, with up to `most` items.
void arrow_print(ArrowValue value, int64_t most, Text *text);
