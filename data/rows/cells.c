#include "data/rows/cells.h"

#include <float.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum { MOST_NUMBER_BYTES = 400 };

static const char NOT_A_NUMBER[] = "is not a number";

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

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
    for (int i = 0; cell.length <= 4 && i < COUNT_OF(words); i++) {
        if (cell.length == 0 || (!is_digit(cell.at[0]) && cell_equals(cell, words[i]))) {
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
    return cell_equals(cell, "true") ? 1 : cell_equals(cell, "false") ? 0 : -1;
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

// A number in ASCII, from one with a true minus sign or with fixed spaces between its thousands.
static Cell without_typography(Cell cell, char buffer[MOST_NUMBER_BYTES]) {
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

// Reads a number whose decimal mark is `mark`, and whose thousands the other mark may group.
static bool read_number(Cell cell, char mark, double *value) {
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
        *value = strtod(plain, &end);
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
    cell = without_typography(cell, buffer);
    bool point = read_number(cell, '.', &value), comma = read_number(cell, ',', &value);
    return point == comma ? DECIMAL_DETECT : point ? DECIMAL_POINT : DECIMAL_COMMA;
}

static const char *ascii_number(Cell cell, Decimal decimal, double *value) {
    char mark = decimal == DECIMAL_COMMA ? ',' : '.';
    if (read_number(cell, mark, value)) {
        double other;
        if (decimal == DECIMAL_DETECT && memchr(cell.at, ',', cell.length) &&
            read_number(cell, ',', &other)) {
            return "may have a decimal comma or a comma between thousands; set data.decimal to "
                   "comma or point";
        }
    } else if (!read_number(cell, mark == '.' ? ',' : '.', value)) {
        return NOT_A_NUMBER;
    }
    return fabs(*value) <= FLT_MAX ? NULL : "is too large for a 32-bit float";
}

const char *cell_number(Cell cell, Decimal decimal, double *value) {
    char buffer[MOST_NUMBER_BYTES];
    const char *fault = ascii_number(cell, decimal, value);
    return fault == NOT_A_NUMBER ? ascii_number(without_typography(cell, buffer), decimal, value)
                                 : fault;
}

// Without ".0" or ".00" at its end. Three zeros may be a group of thousands, as in 5,000.
static Cell drop_zero_fraction(Cell cell) {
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
    cell = drop_zero_fraction(cell);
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

static const char *hex_id(Cell cell, uint64_t *id) {
    static const char fault[] = "is not an id of up to 16 hex digits; if this column holds other "
                                "ids, set its data.id_format to auto";
    cell = drop_zero_fraction(cell);
    size_t at = cell.length > 2 && cell.at[0] == '0' && (cell.at[1] | 0x20) == 'x' ? 2 : 0;
    if (cell.length - at > 16) {
        return fault;
    }
    for (*id = 0; at < cell.length; at++) {
        char c = cell.at[at], lower = (char)(c | 0x20);
        if (!is_digit(c) && (lower < 'a' || lower > 'f')) {
            return fault;
        }
        *id = *id << 4 | (uint64_t)(is_digit(c) ? c - '0' : lower - 'a' + 10);
    }
    return NULL;
}

// Text is hashed as UTF-8. TRUE and False, as spreadsheets save them, are hashed in lower case.
static const char *text_id(Cell cell, uint64_t *id) {
    unsigned char seen = 0;
    for (size_t i = 0; i < cell.length; i++) {
        if (cell.at[i] == '\0') {
            return "holds a zero byte";
        }
        seen |= (unsigned char)cell.at[i];
    }
    int truth = cell.length == 4 || cell.length == 5 ? cell_boolean(cell) : -1;
    if (truth >= 0) {
        cell.at = truth ? "true" : "false";
    }
    if (seen < 0x80) {
        *id = XXH64(cell.at, cell.length, 0);
        return NULL;
    }
    char buffer[MOST_UTF8_BYTES * MOST_NUMBER_BYTES];
    if (cell_whole(without_typography(cell, buffer), id)) {
        return NULL;
    }
    AUTO_FREE char *large =
        cell.length > MOST_NUMBER_BYTES ? memory_alloc(cell.length, MOST_UTF8_BYTES) : NULL;
    cell = cell_as_utf8(cell, large ? large : buffer);
    REQUIRE(cell.at);
    *id = XXH64(cell.at, cell.length, 0);
    return NULL;
}

static bool whole_double(double value, uint64_t *id) {
    if (value != floor(value) || value < -0x1p63 || value >= 0x1p64) {
        return false;
    }
    *id = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    return true;
}

// Whether the cell is a float64 beyond 2^53 as programs print one: 9007199254740992.0 or 1.5E18.
static bool is_large_float(Cell cell) {
    double value;
    const char *point = cell.length > 5 ? memchr(cell.at, '.', cell.length) : NULL;
    if (!point || !read_number(cell, '.', &value) || fabs(value) < 0x1p53) {
        return false;
    }
    uint64_t written, held;
    return cell_whole(cell, &written) ? whole_double(value, &held) && held == written
                                      : point == cell.at + sign_bytes(cell) + 1;
}

const char *cell_id(Cell cell, IdFormat format, uint64_t *id) {
    if (format == ID_AUTO && cell_whole(cell, id)) {
        return *id >> 53 && is_large_float(cell) ? ROUNDED_ID_FAULT : NULL;
    }
    // Only an exponent with a sign makes a number: 1e3 is as likely to be hex.
    double value;
    const char *plus = cell.length > 3 ? memchr(cell.at + 2, '+', cell.length - 2) : NULL;
    if (plus && (read_number(cell, '.', &value) || read_number(cell, ',', &value))) {
        return format == ID_AUTO && fabs(value) < 1e11 && whole_double(value, id)
                   ? NULL
                   : "is an id that was saved as a rounded number; export the column as text";
    }
    return format == ID_HEX       ? hex_id(cell, id)
           : is_large_float(cell) ? ROUNDED_ID_FAULT
                                  : text_id(cell, id);
}

const char *cell_numeric_id(Cell cell, double exact_limit, uint64_t *id) {
    double value;
    if (isinf(exact_limit) && cell_whole(cell, id)) {
        return NULL;
    }
    if (!read_number(cell, '.', &value)) {
        return text_id(cell, id);
    }
    return fabs(value) >= exact_limit ? ROUNDED_ID_FAULT
           : whole_double(value, id)  ? NULL
                                      : text_id(cell, id);
}
