// Turns text as it was saved into UTF-8 with lines that end in LF or CRLF.
#pragma once

#include "data/text/stream.h"
#include "runtime/base/text.h"

// A buffer has this many readable bytes after its length, for wide loads.
enum { TEXT_PADDING = 64 };

typedef enum Encoding {
    ENCODING_UNKNOWN,
    ENCODING_BYTES,
    ENCODING_UTF16_LE,
    ENCODING_UTF16_BE
} Encoding;

// Start one as {stream, name}.
typedef struct Decoder {
    ByteStream *stream;
    const char *name;
    Encoding encoding;
    bool lines_end_in_cr, ended;
    uint32_t high_surrogate; // that the last read ended with
} Decoder;

// Adds what the stream's next `bytes`, an even number, decode to. What is not text is bad input.
void decoder_read(Decoder *decoder, Text *text, size_t bytes);

// Makes room for `bytes` more, and the padding.
void decoder_reserve(Text *text, size_t bytes);

// Adds the bytes as they are if they are UTF-8, and otherwise takes them as Windows-1252.
void encoding_add_utf8(Text *text, const char *bytes, size_t length);
