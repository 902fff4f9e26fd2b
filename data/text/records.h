// Cuts delimited text into records and cells. A cell that begins with a double quote runs to the
// closing one, over separators and lines, and holds a quote as two. Any other quote is plain text.
#pragma once

#include "data/rows/cells.h"

enum { MOST_CELLS = 1 << 16, MOST_RECORD_BYTES = 8 << 20 };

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
const char *record_split(Record *record, const char *at, const char *end, char separator);

// Whether no cell holds more than spaces.
bool record_is_blank(const Record *record);

// The bytes of `text` that are whole records.
size_t records_whole(const char *text, size_t length, char separator);
