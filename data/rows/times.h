// Times as programs write them, and the one spelling that each is given.
#pragma once

#include "data/rows/cells.h"

enum { TIME_TEXT_BYTES = 64, DAY_SECONDS = 24 * 3600 };

// The latest time of an item. It lies past the year 5000, and so refuses milliseconds.
#define MOST_ITEM_SECONDS 100000000000LL

// An instant, from 1970 in UTC; or a span, such as the time since midnight.
typedef struct TimeValue {
    bool is_span;
    int64_t seconds;
    int32_t nanoseconds; // to add, from 0
} TimeValue;

TimeValue time_of_ticks(bool is_span, int64_t ticks, int64_t ticks_a_second);

// 2024-01-05, perhaps with a time of day and a zone as in ISO 8601; 13:00:00; 2 days 03:00:00;
// or P2DT3H0M0S.
bool time_parse(Cell cell, TimeValue *time);

// 2024-01-05 13:00:00.25 or 2 days 03:00:00, less the parts that are zero.
Cell time_print(TimeValue time, char buffer[TIME_TEXT_BYTES]);
