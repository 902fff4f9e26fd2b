#include "runtime/base/units.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static ShortString scaled(double value, double base, const char *const units[6]) {
    ShortString text;
    int unit = 0;
    for (; fabs(value) >= base && unit < 5; unit++) {
        value /= base;
    }
    snprintf(text.chars, sizeof text.chars, "%.*f%s", unit > 0, value, units[unit]);
    return text;
}

ShortString text_bytes(double bytes) {
    return scaled(bytes, 1024, (const char *[]){" B", " KiB", " MiB", " GiB", " TiB", " PiB"});
}

ShortString text_count(double count) {
    return scaled(count, 1000, (const char *[]){"", " k", " M", " G", " T", " P"});
}

ShortString text_duration(double seconds) {
    ShortString text;
    int whole = (int)fmin(fmax(seconds, 0) + 0.5, 2e9);
    if (whole < 60) {
        snprintf(text.chars, sizeof text.chars, "%.*fs", seconds < 10, fmax(seconds, 0));
    } else if (whole < 3600) {
        snprintf(text.chars, sizeof text.chars, "%dm%02ds", whole / 60, whole % 60);
    } else {
        snprintf(text.chars, sizeof text.chars, "%dh%02dm", whole / 3600, whole / 60 % 60);
    }
    return text;
}

ShortString text_shortest(double value) {
    ShortString text;
    bool whole = value == floor(value) && fabs(value) < 1e15;
    for (int precision = whole ? 15 : 1; precision <= 17; precision++) {
        snprintf(text.chars, sizeof text.chars, "%.*g", precision, value);
        if (strtod(text.chars, NULL) == value) {
            break;
        }
    }
    return text;
}
