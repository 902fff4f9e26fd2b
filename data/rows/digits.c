#include "data/rows/digits.h"

#include <float.h>
#include <stdlib.h>

static bool parse_exponent(const char *at, const char *end, Digits *number) {
    number->exponent = *at++;
    if (at < end && (*at == '+' || *at == '-')) {
        number->exponent_sign = *at++;
    }
    int power = 0;
    for (const char *c = at; c < end; c++) {
        power = 10 * power + (*c - '0');
        if (!is_digit(*c) || power > MOST_EXPONENT) {
            return false;
        }
    }
    number->point += number->exponent_sign == '-' ? -power : power;
    return at < end;
}

bool digits_parse(Cell cell, char mark, Digits *number) {
    const char *at = cell.at, *end = cell.at + cell.length;
    if (cell.length == 0 || cell.length > MOST_DIGITS) {
        return false;
    }
    number->negative = *at == '-';
    number->count = number->point = number->written = 0;
    number->has_mark = false;
    number->exponent = number->exponent_sign = 0;
    bool any = false;
    for (at += *at == '-' || *at == '+'; at < end; at++) {
        if (*at == mark && !number->has_mark) {
            number->has_mark = true;
        } else if (!is_digit(*at)) {
            break;
        } else if (*at == '0' && number->written == 0) {
            any = true;
            number->point -= number->has_mark;
        } else {
            any = true;
            number->digits[number->written++] = *at;
            number->count = *at == '0' ? number->count : number->written;
            number->point += !number->has_mark;
        }
    }
    return any && (at == end || ((*at | 0x20) == 'e' && parse_exponent(at, end, number)));
}

// Without a decimal mark, which the locale would decide.
double digits_value(const Digits *number) {
    char text[MOST_DIGITS + 16];
    snprintf(text, sizeof text, "%s0%.*se%d", number->negative ? "-" : "", number->count,
             number->digits, number->point - number->count);
    return strtod(text, NULL);
}

static Digits round_to(double value, int places) {
    char text[MOST_DIGITS + 16];
    int length = snprintf(text, sizeof text, "%#.*e", places - 1, value);
    Digits number;
    REQUIRE(digits_parse((Cell){.at = text, .length = (size_t)length}, text[1 + (*text == '-')],
                         &number));
    return number;
}

static double narrow(double value, int significand_bits) {
    return significand_bits > FLT_MANT_DIG    ? value
           : significand_bits == FLT_MANT_DIG ? (float)value
                                              : f16_to_float(f16_from_float((float)value));
}

// Any number of so few places survives the float, so fewer need not be tried.
Digits digits_of_float(double value, int significand_bits) {
    int places = significand_bits > FLT_MANT_DIG    ? DBL_DIG
                 : significand_bits == FLT_MANT_DIG ? FLT_DIG
                                                    : 1;
    Digits number = round_to(value, places);
    while (places < DBL_DECIMAL_DIG && narrow(digits_value(&number), significand_bits) != value) {
        number = round_to(value, ++places);
    }
    return number;
}

bool digits_are_of_float(const Digits *number) {
    double value = digits_value(number);
    if (!isnormal(value) || number->written > MOST_DIGITS / 2) {
        return false;
    }
    Digits held = round_to(value, number->written);
    return held.point == number->point && held.count == number->count &&
           memcmp(held.digits, number->digits, (size_t)held.count) == 0;
}

Cell digits_print(const Digits *number, char *buffer) {
    char *to = buffer;
    int point = number->count ? number->point : 0;
    if (number->negative && number->count) {
        *to++ = '-';
    }
    for (int place = MIN(point - 1, 0); place < MAX(number->count, point); place++) {
        if (place == point) {
            *to++ = '.';
        }
        *to++ = (char)(place >= 0 && place < number->count ? number->digits[place] : '0');
    }
    return (Cell){.at = buffer, .length = (size_t)(to - buffer)};
}

Cell digits_print_float(double value, int significand_bits, char *buffer) {
    if (!isfinite(value)) {
        return cell_of(isnan(value) ? "" : value < 0 ? "-inf" : "inf");
    }
    if (value == floor(value) && fabs(value) < 1e15) {
        int length = snprintf(buffer, NUMBER_TEXT_BYTES, "%lld", (long long)value);
        return (Cell){.at = buffer, .length = (size_t)length};
    }
    Digits number = digits_of_float(value, significand_bits);
    return digits_print(&number, buffer);
}
