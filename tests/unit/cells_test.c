// Cells against the C library: the quick paths on random bytes, and numbers in every spelling.
#include "data/rows/cells.h"
#include "data/rows/quick.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"

#include <stdio.h>
#include <stdlib.h>

static const char DIGITS[] = "0123456789", HEX[] = "0123456789abcdefABCDEF";

static bool consists_of(const char *text, const char *digits) {
    return strlen(text) <= 8 && strspn(text, digits) == strlen(text);
}

static void check_quick(Dice *dice) {
    char texts[QUICK_CELLS][24];
    Cell cells[QUICK_CELLS];
    int count = dice_between(dice, 1, dice_between(dice, 0, 1) ? 6 : QUICK_CELLS);
    for (int c = 0; c < count; c++) {
        int last = dice_between(dice, 0, 1) ? 9 : 21;
        for (int i = 0; i < 24; i++) {
            texts[c][i] = (char)(dice_between(dice, 0, 30) ? HEX[dice_between(dice, 0, last)]
                                                           : dice_between(dice, 1, 255));
        }
        cells[c] = (Cell){.at = texts[c], .length = (size_t)dice_between(dice, 0, 10)};
    }
    uint64_t hex[QUICK_CELLS], decimal[QUICK_CELLS];
    float numbers[QUICK_CELLS];
    uint64_t hex_left = quick_read(QUICK_HEX_IDS, cells, count, hex);
    uint64_t decimal_left = quick_read(QUICK_DECIMAL_IDS, cells, count, decimal);
    CHECK(quick_read(QUICK_NUMBERS, cells, count, numbers) == decimal_left);
    bool quick = quick_read(QUICK_HEX_IDS, &(Cell){.at = "00000000", .length = 1}, 1,
                            &(uint64_t){0}) == 0; // on this processor
    for (int c = 0; c < count; c++) {
        char *text = texts[c];
        text[cells[c].length] = '\0';
        bool is_hex = quick && consists_of(text, HEX),
             is_decimal = quick && consists_of(text, DIGITS);
        CHECK((hex_left >> c & 1) == !is_hex && (decimal_left >> c & 1) == !is_decimal);
        CHECK(!is_hex || hex[c] == strtoull(text, NULL, 16));
        CHECK(!is_decimal || decimal[c] == (*text ? strtoull(text, NULL, 10) : UINT64_MAX));
        CHECK(!is_decimal || (*text ? numbers[c] == strtof(text, NULL) : isnan(numbers[c])));
    }
}

static void check_number(Dice *dice) {
    char text[400];
    double value = dice_normal(dice) * pow(10, dice_between(dice, -20, 20)), read;
    int digits = dice_between(dice, 0, 18);
    snprintf(text, sizeof text, dice_between(dice, 0, 1) ? "%.*f" : "%+.*E", digits, value);
    value = strtod(text, NULL);
    CHECK(!cell_number((Cell){text, strlen(text)}, DECIMAL_POINT, &read) && read == value);
    char *point = strchr(text, '.');
    if (point) {
        *point = ',';
        CHECK(!cell_number((Cell){text, strlen(text)}, DECIMAL_COMMA, &read) && read == value);
    }
}

int main(void) {
    Dice dice = {.state = 2};
    for (int i = 0; i < 20000; i++) {
        check_quick(&dice);
        check_number(&dice);
    }
    const char *const refused[] = {"",    "-",     ".",      "1e",  "0x10",
                                   "inf", "1.2.3", "1,23,4", "1 2", "1,234"};
    for (int i = 0; i < COUNT_OF(refused); i++) {
        double value;
        CHECK_THAT(cell_number((Cell){refused[i], strlen(refused[i])}, DECIMAL_DETECT, &value),
                   "'%s' was read as %g", refused[i], value);
    }
    return 0;
}
