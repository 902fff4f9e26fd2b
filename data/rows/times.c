#include "data/rows/times.h"

#include <time.h>

enum { SECOND_NANOSECONDS = 1000000000 };

static int64_t floor_divide(int64_t value, int64_t by) {
    return value / by - (value % by < 0);
}

TimeValue time_of_ticks(bool is_span, int64_t ticks, int64_t ticks_a_second) {
    int64_t rest = (ticks % ticks_a_second + ticks_a_second) % ticks_a_second;
    return (TimeValue){.is_span = is_span,
                       .seconds = floor_divide(ticks, ticks_a_second),
                       .nanoseconds = (int32_t)(rest * (SECOND_NANOSECONDS / ticks_a_second))};
}

// These take from the front of `rest`, and return whether it was there.
static bool take_text(Cell *rest, const char *text) {
    size_t length = strlen(text);
    bool found = cell_starts_with(*rest, text);
    *rest = found ? (Cell){.at = rest->at + length, .length = rest->length - length} : *rest;
    return found;
}

static bool take_number(Cell *rest, int least_digits, int most_digits, int *value) {
    int digits = 0;
    for (*value = 0; digits < most_digits && rest->length && *rest->at >= '0' && *rest->at <= '9';
         digits++) {
        *value = 10 * *value + (*rest->at++ - '0');
        rest->length--;
    }
    return digits >= least_digits;
}

static void take_fraction(Cell *rest, TimeValue *time) {
    if (take_text(rest, ".")) {
        const char *start = rest->at;
        take_number(rest, 0, 9, &time->nanoseconds);
        for (long digits = rest->at - start; digits < 9; digits++) {
            time->nanoseconds *= 10;
        }
    }
}

static void negate(TimeValue *time) {
    time->seconds = -time->seconds - (time->nanoseconds > 0);
    time->nanoseconds = (SECOND_NANOSECONDS - time->nanoseconds) % SECOND_NANOSECONDS;
}

// Adds H:MM:SS.FRACTION to the time. Only an instant may leave its seconds out.
static bool take_clock(Cell *rest, TimeValue *time) {
    int hours, minutes, seconds = 0;
    if (!take_number(rest, 1, time->is_span ? 9 : 2, &hours) || !take_text(rest, ":") ||
        !take_number(rest, 2, 2, &minutes) ||
        (take_text(rest, ":") ? !take_number(rest, 2, 2, &seconds) : time->is_span)) {
        return false;
    }
    take_fraction(rest, time);
    time->seconds += 3600LL * hours + 60LL * minutes + seconds;
    return minutes < 60 && seconds < 60 && (time->is_span || hours < 24);
}

static bool take_zone(Cell *rest, TimeValue *time) {
    take_text(rest, " ");
    if (rest->length == 0 || take_text(rest, "Z") || take_text(rest, "UTC")) {
        return true;
    }
    int sign = take_text(rest, "+") ? 1 : take_text(rest, "-") ? -1 : 0, part;
    for (int unit = 3600; sign && unit > 0; unit /= 60) {
        if (!take_number(rest, 2, 2, &part)) {
            return false;
        }
        time->seconds -= (int64_t)sign * unit * part;
        if (rest->length == 0) {
            return true;
        }
        take_text(rest, ":");
    }
    return false;
}

static bool parse_instant(Cell rest, TimeValue *time) {
    int year, month, day;
    bool slashes = rest.length > 4 && rest.at[4] == '/';
    const char *mark = slashes ? "/" : "-";
    if (!take_number(&rest, 4, 4, &year) || !take_text(&rest, mark) ||
        !take_number(&rest, 2 - slashes, 2, &month) || !take_text(&rest, mark) ||
        !take_number(&rest, 2 - slashes, 2, &day)) {
        return false;
    }
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *time = (TimeValue){.seconds = timegm(&date)};
    if (date.tm_mon != month - 1 || date.tm_mday != day) { // there is no such day
        return false;
    }
    return rest.length == 0 || ((take_text(&rest, " ") || take_text(&rest, "T")) &&
                                take_clock(&rest, time) && take_zone(&rest, time) && !rest.length);
}

// The days and the clock each have their own sign: pandas writes -1 days +23:00:00.
static bool parse_span(Cell rest, TimeValue *time) {
    Cell after = rest;
    int days, sign = take_text(&after, "-") ? -1 : 1;
    if (take_number(&after, 1, 9, &days) && take_text(&after, " day")) {
        take_text(&after, "s");
        take_text(&after, ",");
        rest = after.length == 0 ? cell_of("0:00:00") : cell_trim(after);
    } else {
        days = 0;
    }
    bool backwards = !take_text(&rest, "+") && take_text(&rest, "-");
    *time = (TimeValue){.is_span = true};
    if (!take_clock(&rest, time) || rest.length > 0) {
        return false;
    }
    if (backwards) {
        negate(time);
    }
    time->seconds += (int64_t)sign * days * DAY_SECONDS;
    return true;
}

// The number before `unit`, which it takes with it; or 0.
static int64_t take_count(Cell *rest, const char *unit) {
    Cell after = *rest;
    int count, sign = take_text(&after, "-") ? -1 : 1;
    bool found = take_number(&after, 1, 9, &count) && take_text(&after, unit);
    *rest = found ? after : *rest;
    return found ? sign * count : 0;
}

// P1DT2H0M0S or -PT1.5S. Only with its seconds, since P12D may well be a product's code.
static bool parse_iso_span(Cell rest, TimeValue *time) {
    *time = (TimeValue){.is_span = true};
    bool backwards = take_text(&rest, "-");
    if (!take_text(&rest, "P")) {
        return false;
    }
    if (rest.length == 2 && take_text(&rest, "0D")) {
        return true;
    }
    time->seconds = take_count(&rest, "D") * DAY_SECONDS;
    if (!take_text(&rest, "T")) {
        return false;
    }
    time->seconds += take_count(&rest, "H") * 3600;
    time->seconds += take_count(&rest, "M") * 60;
    int seconds;
    bool whole = take_number(&rest, 1, 9, &seconds);
    take_fraction(&rest, time);
    time->seconds += seconds;
    if (backwards) {
        negate(time);
    }
    return whole && take_text(&rest, "S") && rest.length == 0;
}

bool time_parse(Cell cell, TimeValue *time) {
    return parse_instant(cell, time) || parse_span(cell, time) || parse_iso_span(cell, time);
}

Cell time_print(TimeValue time, char buffer[TIME_TEXT_BYTES]) {
    int64_t days = floor_divide(time.seconds, DAY_SECONDS);
    int clock = (int)((time.seconds % DAY_SECONDS + DAY_SECONDS) % DAY_SECONDS), length = 0;
    struct tm date;
    if (!time.is_span && gmtime_r(&(time_t){time.seconds}, &date)) {
        length = snprintf(buffer, TIME_TEXT_BYTES, "%04lld-%02d-%02d", date.tm_year + 1900LL,
                          date.tm_mon + 1, date.tm_mday);
    } else if (days != 0) {
        length = snprintf(buffer, TIME_TEXT_BYTES, "%lld days", (long long)days);
    }
    if (clock || time.nanoseconds || length == 0) {
        length += snprintf(buffer + length, TIME_TEXT_BYTES - (size_t)length,
                           "%s%02d:%02d:%02d.%09d", length ? " " : "", clock / 3600,
                           clock / 60 % 60, clock % 60, time.nanoseconds);
        while (buffer[length - 1] == '0') {
            length--;
        }
        length -= buffer[length - 1] == '.';
    }
    return (Cell){.at = buffer, .length = (size_t)length};
}
