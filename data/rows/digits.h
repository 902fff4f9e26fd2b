// A number as its decimal digits, which is how its spellings are compared.
#pragma once

#include "data/rows/cells.h"

enum {
    MOST_DIGITS = 400,
    MOST_EXPONENT = 330,
    NUMBER_TEXT_BYTES = MOST_DIGITS + MOST_EXPONENT + 8
};

// The value is 0.DIGITS times 10^point. There is no zero at either end, and zero has no digits.
typedef struct Digits {
    char digits[MOST_DIGITS];
    int count, point;
    bool negative;
    // How it was written:
    int written; // the digits, with the zeros at their end
    bool has_mark;
    char exponent, exponent_sign; // e or E, and + or -; or 0
} Digits;

// Whether the cell is a plain number, with `mark` as its decimal mark.
bool digits_parse(Cell cell, char mark, Digits *number);

double digits_value(const Digits *number);

// The fewest digits that tell a finite float from others with as many bits of significand.
Digits digits_of_float(double value, int significand_bits);

// Whether these are the digits of the nearest float64, to as many places as were written.
bool digits_are_of_float(const Digits *number);

// These print into NUMBER_TEXT_BYTES, without an exponent. The second also takes inf and NaN.
Cell digits_print(const Digits *number, char *buffer);
Cell digits_print_float(double value, int significand_bits, char *buffer);
