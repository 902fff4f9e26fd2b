// The bytes of a file or a pipe, decompressed if they are gzip or zstd.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct ByteStream ByteStream;

// A stream lasts as long as the current scope. `name` is for messages.
ByteStream *byte_stream_open(int descriptor, const char *name);

// A ReadBytes of encoding.h. A stream that is cut short or damaged is bad input.
size_t byte_stream_read(void *context, char *buffer, size_t bytes);

// The share of the file that has been read, or 0 if its size is unknown.
double byte_stream_share(const ByteStream *stream);
