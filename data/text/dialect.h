// Works out how a text file is written from its first lines: its separator, its header and any
// title above that.
#pragma once

#include "data/text/sample.h"

typedef struct Dialect {
    Syntax syntax;
    Heading heading;
    bool has_header;
    bool has_given_names; // by data.columns
    size_t data_start;    // in the text
    TextSample sample;
    int first_row; // of the sample
} Dialect;

// `text` is whole lines, and padded. `name` is the file's, for messages. The current scope owns
// the result.
Dialect dialect_detect(const char *text, size_t length, const ImportSpec *spec, const char *name);
