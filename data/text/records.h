// Cuts delimited text into records and cells. A cell that begins with a double quote runs to the
// closing one, over separators and lines, and holds a quote as two. Any other quote is plain text.
#pragma once

#include "data/table/table.h"

enum { MOST_RECORD_BYTES = 8 << 20 };

typedef struct Syntax {
    const char *separator;
    bool aligned; // any run of blanks is one separator, and those at a line's ends are none
    bool no_quotes;
    // Above 0, the cells of a row. A line that has so many is then a row, even if it has quotes
    // that would break it or would take in another such line. Few programs quote cells between
    // tabs.
    int width;
} Syntax;

// {0} is ready for use. Cells last until the next split.
typedef struct Record {
    Cell *cells; // the first MOST_CELLS of them
    int count, capacity;
    int lines;         // that it spans
    const char *fault; // what is wrong with its quotes, or NULL
    Text unquoted;
} Record;

// Splits the record at `at`, and returns the start of the next. The text ends in a newline, just
// before `end`, and is padded.
const char *record_split(Record *record, const char *at, const char *end, const Syntax *syntax);
void record_add(Record *record, Cell cell);

// Whether no cell holds more than spaces.
bool record_is_blank(const Record *record);

// Whether the first two lines of the record at `at` would each have `width` cells without quotes.
bool record_looks_like_rows(const char *at, const char *end, const Syntax *syntax, int width);

// The bytes of `text` that are whole records.
size_t records_whole(const char *text, size_t length, const Syntax *syntax);
