// The bytes of a file or a pipe, decompressed if they are gzip or zstd.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct ByteStream ByteStream;

// Neither the descriptor nor `name`, which is for messages, is owned.
ByteStream *byte_stream_open(int descriptor, const char *name);
void byte_stream_close(ByteStream *stream);

// Returns less than `bytes` only at the end. A stream that is cut short or damaged is bad input.
size_t byte_stream_read(ByteStream *stream, char *buffer, size_t bytes);

// The share of the file that has been read, or 0 if its size is unknown.
double byte_stream_share(const ByteStream *stream);
