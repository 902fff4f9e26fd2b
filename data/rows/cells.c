#include "data/rows/cells.h"

#include <float.h>
#include <locale.h>
#include <stdlib.h>

static const char NOT_A_NUMBER[] = "is not a number";

static size_t count_digits(Cell cell, size_t from) {
    size_t at = from;
    while (at < cell.length && is_digit(cell.at[at])) {
        at++;
    }
    return at - from;
}

static size_t sign_bytes(Cell cell) {
    return cell.length > 0 && (cell.at[0] == '-' || cell.at[0] == '+');
}

bool cell_is_missing(Cell cell, const Names *more) {
    static const char *const words[] = {"NA", "N/A", "null", "NaN", "None", "#N/A", "<NA>", "\\N"};
    if (cell.length == 0) {
        return true;
    }
    char first = cell.at[0];
    bool may_be = cell.length <= 4 &&
                  ((first | 0x20) == 'n' || first == '#' || first == '<' || first == '\\');
    for (int i = 0; may_be && i < COUNT_OF(words); i++) {
        if (cell_equals(cell, words[i])) {
            return true;
        }
    }
    for (int i = 0; more && i < more->count; i++) {
        if (cell_equals(cell, more->items[i])) {
            return true;
        }
    }
    return false;
}

int cell_boolean(Cell cell) {
    int first = cell.length > 0 ? cell.at[0] | 0x20 : 0;
    return first == 't' && cell_equals(cell, "true")    ? 1
           : first == 'f' && cell_equals(cell, "false") ? 0
                                                        : -1;
}

// The bytes that `mark` takes to group the thousands of the number in `cell`, from its start; or 0.
static size_t grouped_bytes(Cell cell, char mark) {
    size_t start = sign_bytes(cell), lead = count_digits(cell, start), at = start + lead;
    if (lead == 0 || lead > 3 || cell.at[start] == '0') {
        return 0;
    }
    while (at < cell.length && cell.at[at] == mark && count_digits(cell, at + 1) == 3) {
        at += 4;
    }
    return at > start + lead ? at : 0;
}

Cell cell_without_typography(Cell cell, char buffer[MOST_NUMBER_BYTES]) {
    static const char *const marks[] = {"\xe2\x88\x92", "\xc2\xa0", "\xe2\x80\xaf"};
    size_t length = 0;
    for (size_t at = 0; at < cell.length; at++) {
        int found = -1;
        for (int m = 0; cell.at[at] & 0x80 && m < COUNT_OF(marks); m++) {
            size_t bytes = strlen(marks[m]);
            if (cell.length - at >= bytes && memcmp(cell.at + at, marks[m], bytes) == 0) {
                found = m;
                at += bytes - 1;
                break;
            }
        }
        if (length == MOST_NUMBER_BYTES || (found > 0 && count_digits(cell, at + 1) != 3)) {
            return cell;
        }
        buffer[length] = (char)(found < 0 ? cell.at[at] : '-');
        length += found <= 0;
    }
    return (Cell){.at = buffer, .length = length};
}

bool cell_marked_number(Cell cell, char mark, double *value) {
    static const double tens[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    size_t grouped = grouped_bytes(cell, mark == '.' ? ',' : '.'), at = sign_bytes(cell);
    char plain[MOST_NUMBER_BYTES + 1];
    size_t length = 0, digits = 0, decimals = 0;
    uint64_t mantissa = 0;
    bool after_mark = false;
    for (; at < MIN(cell.length, MOST_NUMBER_BYTES); at++) {
        char c = cell.at[at];
        if (is_digit(c)) {
            mantissa = mantissa * 10 + (uint64_t)(c - '0');
            plain[length++] = c;
            digits++;
            decimals += after_mark;
        } else if (c == mark && !after_mark) {
            plain[length++] = '.';
            after_mark = true;
        } else if (at >= grouped) {
            break;
        }
    }
    if (digits == 0 || cell.length > MOST_NUMBER_BYTES) {
        return false;
    }
    if (at == cell.length &&
        digits < (size_t)COUNT_OF(tens)) { // both are exact, so this rounds once
        *value = (double)mantissa / tens[decimals];
    } else {
        char *end;
        memcpy(plain + length, cell.at + at, cell.length - at);
        plain[length += cell.length - at] = '\0';
        locale_t posix = newlocale(LC_ALL_MASK, "C", NULL);
        *value = strtod_l(plain, &end, posix);
        freelocale(posix);
        if (end != plain + length || (at < cell.length && (cell.at[at] | 0x20) != 'e')) {
            return false;
        }
    }
    *value = cell.at[0] == '-' ? 0 - *value : *value;
    return true;
}

Decimal cell_decimal(Cell cell) {
    double value;
    char buffer[MOST_NUMBER_BYTES];
    cell = cell_without_typography(cell, buffer);
    bool point = cell_marked_number(cell, '.', &value),
         comma = cell_marked_number(cell, ',', &value);
    return point == comma ? DECIMAL_DETECT : point ? DECIMAL_POINT : DECIMAL_COMMA;
}

static const char *ascii_number(Cell cell, Decimal decimal, double *value) {
    char mark = decimal == DECIMAL_COMMA ? ',' : '.';
    if (cell_marked_number(cell, mark, value)) {
        double other;
        if (decimal == DECIMAL_DETECT && memchr(cell.at, ',', cell.length) &&
            cell_marked_number(cell, ',', &other)) {
            return "may have a decimal comma or a comma between thousands; set data.decimal to "
                   "comma or point";
        }
    } else if (!cell_marked_number(cell, mark == '.' ? ',' : '.', value)) {
        return NOT_A_NUMBER;
    }
    return fabs(*value) <= FLT_MAX ? NULL : "is too large for a 32-bit float";
}

const char *cell_number(Cell cell, Decimal decimal, double *value) {
    char buffer[MOST_NUMBER_BYTES];
    const char *fault = ascii_number(cell, decimal, value);
    return fault == NOT_A_NUMBER
               ? ascii_number(cell_without_typography(cell, buffer), decimal, value)
               : fault;
}

// Three zeros may be a group of thousands, as in 5,000.
Cell cell_without_zero_fraction(Cell cell) {
    size_t length = cell.length;
    while (length > 0 && cell.at[length - 1] == '0') {
        length--;
    }
    bool marked =
        length > 1 && length < cell.length &&
        (cell.at[length - 1] == '.' || (cell.at[length - 1] == ',' && cell.length - length != 3));
    return (Cell){.at = cell.at, .length = marked ? length - 1 : cell.length};
}

bool cell_whole(Cell cell, uint64_t *value) {
    cell = cell_without_zero_fraction(cell);
    size_t at = sign_bytes(cell);
    uint64_t magnitude = 0;
    if (at == cell.length) {
        return false;
    }
    for (; at < cell.length; at++) {
        if (!is_digit(cell.at[at]) || __builtin_mul_overflow(magnitude, 10, &magnitude) ||
            __builtin_add_overflow(magnitude, (uint64_t)(cell.at[at] - '0'), &magnitude)) {
            return false;
        }
    }
    *value = cell.at[0] == '-' ? 0 - magnitude : magnitude;
    return cell.at[0] != '-' || magnitude <= (uint64_t)1 << 63;
}

bool cell_grouped(Cell cell, char mark, uint64_t *value) {
    char digits[32];
    size_t length = 0;
    if (cell.length == 0 || cell.length > sizeof digits ||
        grouped_bytes(cell, mark) != cell.length) {
        return false;
    }
    for (size_t at = 0; at < cell.length; at++) {
        digits[length] = cell.at[at];
        length += cell.at[at] != mark;
    }
    return cell_whole((Cell){.at = digits, .length = length}, value);
}
