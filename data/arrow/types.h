// What an Arrow column holds, from the format strings of its schema.
#pragma once

#include "data/arrow/abi.h"

#include <stdbool.h>

typedef enum ArrowKind {
    ARROW_NULL,
    ARROW_BOOL,
    ARROW_INTEGER,
    ARROW_FLOAT,
    ARROW_DECIMAL,
    ARROW_TEXT,
    ARROW_BYTES,
    ARROW_UUID,
    ARROW_INSTANT,
    ARROW_SPAN,
    ARROW_CALENDAR_SPAN, // months, days and nanoseconds
    ARROW_PERIOD,        // pandas's year, quarter, month or week
    ARROW_RANGE,         // pandas's interval
    ARROW_LIST,
    ARROW_DICTIONARY,
    ARROW_RUNS,
    ARROW_UNUSABLE,
} ArrowKind;

typedef enum ArrowLayout { LAYOUT_FIXED, LAYOUT_OFFSETS, LAYOUT_VIEWS } ArrowLayout;

typedef struct ArrowType {
    ArrowKind kind;
    ArrowLayout layout;
    int size; // the bytes of a value, an index or an offset; or the items of a fixed list
    bool is_unsigned;
    int scale;                      // a decimal's places
    int64_t ticks, seconds;         // so many ticks of a time are so many seconds
    char marks[2];                  // a period's letter, or a range's brackets
    const struct ArrowType *values; // of a list, a dictionary or runs; a range's bounds
    const char *what;               // of an unusable one, for a message
} ArrowType;

// The current scope owns what it points to.
ArrowType arrow_type(const struct ArrowSchema *schema);

// The type of the values, behind any dictionary or runs.
const ArrowType *arrow_plain_type(const ArrowType *type);
