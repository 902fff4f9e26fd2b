// The cells of a table, and their values. A function that reads a value takes a trimmed cell, and
// returns NULL or what is wrong with it.
#pragma once

#include "data/rows/schema.h"
#include "runtime/base/numeric.h"

typedef enum Decimal { DECIMAL_DETECT, DECIMAL_POINT, DECIMAL_COMMA } Decimal;

// Part of a string or of a buffer.
typedef struct Cell {
    const char *at;
    size_t length;
} Cell;

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline Cell cell_of(const char *string) {
    return (Cell){.at = string, .length = strlen(string)};
}

static inline bool cell_starts_with(Cell cell, const char *text) {
    return cell.length >= strlen(text) && memcmp(cell.at, text, strlen(text)) == 0;
}

// Without spaces of any kind, or a byte-order mark, at either end.
Cell cell_trim(Cell cell);

bool cell_equals(Cell cell, const char *text); // in any letter case

// The cell itself if it is UTF-8. Any other is taken as Windows-1252, and converted into `buffer`,
// which has room for MOST_UTF8_BYTES for each of its bytes.
enum { MOST_UTF8_BYTES = 3 };
Cell cell_as_utf8(Cell cell, char *buffer);
char *cell_copy(Cell cell); // the same as a string, to be freed

// Empty, NA, N/A, null, NaN, None and their like in any letter case, or one of `more`.
bool cell_is_missing(Cell cell, const Names *more);

// 1 for true, 0 for false, else -1.
int cell_boolean(Cell cell);

// A finite number, perhaps with marks between its thousands. `decimal` decides only for a cell such
// as 1,234, which could be either.
const char *cell_number(Cell cell, Decimal decimal, double *value);

// The decimal mark that a number proves, or DECIMAL_DETECT.
Decimal cell_decimal(Cell cell);

// A whole number of 64 bits, signed or not, perhaps with zeros after a decimal mark.
bool cell_whole(Cell cell, uint64_t *value);

// A whole number of at least 1000, whose thousands `mark` groups.
bool cell_grouped(Cell cell, char mark, uint64_t *value);

// A number whose decimal mark is `mark`, and whose thousands the other mark may group.
bool cell_marked_number(Cell cell, char mark, double *value);

// A number in ASCII, from one with a true minus sign or with fixed spaces between its thousands.
enum { MOST_NUMBER_BYTES = 400 };
Cell cell_without_typography(Cell cell, char buffer[MOST_NUMBER_BYTES]);

Cell cell_without_zero_fraction(Cell cell); // ".0" or ".00" at its end
