// Buffers of embedding rows on their way to or from a checkpoint.
#pragma once

#include "embedding/tables.h"

typedef struct RowBuffer {
    RowChunk rows;
    int64_t capacity;
    size_t weight_bytes, state_bytes; // of a row; an array of 0 bytes is NULL
} RowBuffer;

// For the rows of an engine's tables.
RowBuffer row_buffer_make(const EmbeddingSpec *spec, int engine, bool with_state);

// The rows to handle at a time, so that memory stays bounded.
int64_t row_buffer_limit(const RowBuffer *chunk);

// Sets the number of rows. Their content is undefined.
void row_buffer_resize(RowBuffer *chunk, int64_t count);
void row_buffer_free(RowBuffer *chunk);

// Copies the rows, in a stable order by `keys`, and fills `counts` with the rows of each key.
void row_buffer_sort(const RowChunk *from, const int32_t *keys, int key_count, RowBuffer *to,
                     int64_t *counts);
