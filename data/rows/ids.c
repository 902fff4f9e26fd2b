#include "data/rows/ids.h"

#include "data/rows/digits.h"
#include "data/rows/escapes.h"
#include "data/rows/times.h"

#include <float.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static const char ROUNDED_NUMBER[] =
    "is an id that was saved as a rounded number; export the column as text";

uint64_t id_of_bytes(Cell bytes) {
    REQUIRE(bytes.at);
    return XXH64(bytes.at, bytes.length, 0);
}

static const char *hex_id(Cell cell, uint64_t *id) {
    static const char fault[] = "is not an id of up to 16 hex digits; if this column holds other "
                                "ids, set its data.id_format to auto";
    cell = cell_without_zero_fraction(cell);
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

// Text is hashed as UTF-8.
static const char *hashed_id(Cell cell, uint64_t *id) {
    unsigned char seen = 0;
    for (size_t i = 0; i < cell.length; i++) { // a zero sets the high bit too
        seen |= (unsigned char)(cell.at[i] | (cell.at[i] - 1));
    }
    if (seen < 0x80) {
        *id = id_of_bytes(cell);
        return NULL;
    }
    if (memchr(cell.at, 0, cell.length)) {
        return "holds a zero byte";
    }
    char buffer[MOST_UTF8_BYTES * MOST_NUMBER_BYTES];
    if (cell_whole(cell_without_typography(cell, buffer), id)) {
        return NULL;
    }
    AUTO_FREE char *large =
        cell.length > MOST_NUMBER_BYTES ? memory_alloc(cell.length, MOST_UTF8_BYTES) : NULL;
    *id = id_of_bytes(cell_as_utf8(cell, large ? large : buffer));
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
    if (!point || !cell_marked_number(cell, '.', &value) || fabs(value) < 0x1p53) {
        return false;
    }
    uint64_t written, held;
    return cell_whole(cell, &written) ? whole_double(value, &held) && held == written
                                      : point == cell.at + (*cell.at == '-' || *cell.at == '+') + 1;
}

// Hex ids, and version 1's of any cell but a whole number. Only an exponent with a sign makes a
// number here.
static const char *id_of_version_1(Cell cell, IdFormat format, uint64_t *id) {
    double value;
    const char *plus = cell.length > 3 ? memchr(cell.at + 2, '+', cell.length - 2) : NULL;
    if (plus && (cell_marked_number(cell, '.', &value) || cell_marked_number(cell, ',', &value))) {
        return format == ID_AUTO && fabs(value) < 1e11 && whole_double(value, id) ? NULL
                                                                                  : ROUNDED_NUMBER;
    }
    if (format == ID_HEX) {
        return hex_id(cell, id);
    }
    int truth = cell_boolean(cell);
    return is_large_float(cell)
               ? ROUNDED_ID_FAULT
               : hashed_id(truth < 0 ? cell : cell_of(truth ? "true" : "false"), id);
}

// Version 1 hashed a fraction as Arrow prints a float64.
static uint64_t fraction_of_version_1(double value) {
    char text[NUMBER_TEXT_BYTES];
    Digits number = digits_of_float(value, DBL_MANT_DIG);
    int power = number.point - 1;
    bool plain = power >= -6 && power < 10;
    number.point = plain ? number.point : 1;
    Cell cell = digits_print(&number, text);
    cell.length += plain ? 0 : (size_t)snprintf(text + cell.length, 8, "e%+d", power);
    return id_of_bytes(cell);
}

// 12e45678 is far more likely a hex id than a number, which no program writes in that way.
static bool looks_like_hex(Cell cell, const Digits *number) {
    size_t sign = number->negative;
    return number->exponent && !number->exponent_sign && !number->has_mark &&
           (cell.at[sign + 1] != number->exponent || number->count == 0 ||
            (cell.at[sign + 2] == '0' && cell.length > sign + 3) ||
            fabs(digits_value(number)) >= 0x1p53);
}

// Spreadsheets round to what a column shows, and printf's %g to six digits.
static const char *whole_fault(Cell cell, const Digits *number) {
    if (!number->exponent) {
        return is_large_float(cell) ? ROUNDED_ID_FAULT : NULL;
    }
    if (number->exponent_sign == '+' && number->point > 11 && number->written < number->point &&
        (number->exponent == 'E' || number->written <= 6)) {
        return ROUNDED_NUMBER;
    }
    return fabs(digits_value(number)) >= 0x1p53 ? ROUNDED_ID_FAULT : NULL;
}

// A float may be printed with more digits than tell it from the next, and a float32 may have been
// widened on its way.
static const char *number_id(Cell cell, Digits *number, uint64_t *id) {
    bool whole = number->count <= number->point || number->count == 0;
    const char *fault = whole && number->count ? whole_fault(cell, number) : NULL;
    if (!whole && number->count > FLT_DIG && digits_are_of_float(number)) {
        double value = digits_value(number);
        *number = digits_of_float(value, (float)value == value ? FLT_MANT_DIG : DBL_MANT_DIG);
    }
    char text[NUMBER_TEXT_BYTES];
    cell = digits_print(number, text);
    if (!cell_whole(cell, id)) {
        *id = id_of_bytes(cell);
    }
    return fault;
}

static bool time_id(Cell cell, uint64_t *id) {
    char text[TIME_TEXT_BYTES];
    TimeValue time;
    if (!time_parse(cell, &time)) {
        return false;
    }
    *id = id_of_bytes(time_print(time, text));
    return true;
}

// b'caf\xe9', as pandas writes bytes. Their own text may not be of this form again.
// NOLINTBEGIN(misc-no-recursion)
static const char *printed_bytes_id(const IdRule *rule, Cell cell, uint64_t *id) {
    AUTO(text_free) Text scratch = {0};
    Cell bytes = escapes_undo((Cell){.at = cell.at + 2, .length = cell.length - 3}, true, &scratch);
    Cell text = cell_trim(bytes);
    if (memchr(bytes.at, 0, bytes.length)) {
        *id = id_of_bytes(bytes);
        return NULL;
    }
    if (cell_is_missing(text, NULL)) {
        *id = id_format_missing(ID_AUTO);
        return NULL;
    }
    return *text.at == 'b' ? hashed_id(text, id) : id_of_text(rule, text, id);
}

// Whether the cell is one of several ways to write a value. If so, this gives its id or its fault.
static bool respell(const IdRule *rule, Cell cell, uint64_t *id, const char **fault) {
    char ascii[MOST_NUMBER_BYTES];
    cell = *cell.at == '\xe2' ? cell_without_typography(cell, ascii) : cell;
    size_t sign = *cell.at == '-' || *cell.at == '+';
    Cell bare = {.at = cell.at + sign, .length = cell.length - sign};
    if (bare.length > 2 && *bare.at == 'P') {
        return time_id(cell, id);
    }
    if (cell.length > 2 && *cell.at == 'b' && (cell.at[1] == '\'' || cell.at[1] == '"') &&
        cell.at[cell.length - 1] == cell.at[1]) {
        *fault = printed_bytes_id(rule, cell, id);
        return true;
    }
    if (bare.length == 0 || (!is_digit(*bare.at) && *bare.at != '.')) {
        int truth = cell_boolean(cell);
        bool infinite = bare.length > 0 && (*bare.at | 0x20) == 'i' &&
                        (cell_equals(bare, "inf") || cell_equals(bare, "infinity"));
        if (truth >= 0 || infinite) {
            *id =
                infinite ? id_of_bytes(cell_of(*cell.at == '-' ? "-inf" : "inf")) : (uint64_t)truth;
        }
        return truth >= 0 || infinite;
    }
    size_t lead = 0;
    while (lead < bare.length && is_digit(bare.at[lead])) {
        lead++;
    }
    if (lead < bare.length && (bare.at[lead] | 0x20) != 'e' &&
        bare.at[lead] > ':') { // as most ids do
        return false;
    }
    Digits number;
    if (digits_parse(cell, '.', &number) ||
        (digits_parse(cell, ',', &number) && (rule->decimal_comma || number.exponent_sign))) {
        bool meant = !looks_like_hex(cell, &number);
        *fault = meant ? number_id(cell, &number, id) : NULL;
        return meant;
    }
    return time_id(cell, id);
}

const char *id_of_text(const IdRule *rule, Cell cell, uint64_t *id) {
    if (rule->format == ID_AUTO && cell.length > 0 && cell.at[0] <= '9' && cell_whole(cell, id)) {
        return *id >> 53 && is_large_float(cell) ? ROUNDED_ID_FAULT : NULL;
    }
    if (rule->format == ID_HEX || rule->version == 1) {
        return id_of_version_1(cell, rule->format, id);
    }
    const char *fault = NULL;
    if (cell.length == 0 || !respell(rule, cell, id, &fault)) {
        return hashed_id(cell, id);
    }
    if (rule->respelled && !*rule->respelled) { // threads would else contend for its cache line
        *rule->respelled = true;
    }
    return fault;
}
// NOLINTEND(misc-no-recursion)

const char *id_of_float(const IdRule *rule, double value, int significand_bits, uint64_t *id) {
    if (isfinite(value) && fabs(value) >= (double)(1ULL << significand_bits)) {
        return ROUNDED_ID_FAULT;
    }
    if (whole_double(value, id)) {
        return NULL;
    }
    if (isfinite(value) && rule->version == 1) {
        *id = fraction_of_version_1(value);
        return NULL;
    }
    char text[NUMBER_TEXT_BYTES];
    IdRule decimal = {.format = ID_AUTO, .version = rule->version, .respelled = rule->respelled};
    return id_of_text(&decimal, digits_print_float(value, significand_bits, text), id);
}
