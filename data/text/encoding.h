// Turns UTF-16 into UTF-8, and lines that end in CR into lines that end in LF. Windows-1252 is left
// to cell_as_utf8.
#pragma once

#include "runtime/base/text.h"

#include <iconv.h>

// A buffer has this many readable bytes after its length, for wide loads.
enum { TEXT_PADDING = 64 };

// Returns less than `bytes` only at the end.
typedef size_t (*ReadBytes)(void *context, char *buffer, size_t bytes);

// Start one with its first three fields. The scope of its first read holds what it needs.
typedef struct Decoder {
    ReadBytes read;
    void *context;
    const char *name;
    bool started, lines_end_in_cr, ended;
    iconv_t from_utf16; // NULL for other text
    Text units;         // of UTF-16 that are not converted yet
} Decoder;

// Adds what the next `bytes`, an even number, decode to. What is not text is bad input.
void decoder_read(Decoder *decoder, Text *text, size_t bytes);

// Makes room for `bytes` more, and the padding.
void decoder_reserve(Text *text, size_t bytes);
