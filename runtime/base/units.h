// Sizes, counts and times as people read them.
#pragma once

// A short string returned by value, for use inside a call to printf.
typedef struct ShortString {
    char chars[32];
} ShortString;

ShortString text_bytes(double bytes);      // "1.5 GiB"
ShortString text_count(double count);      // "21.3 M"
ShortString text_duration(double seconds); // "2m05s"
ShortString text_shortest(double value);   // the fewest digits that round-trip
