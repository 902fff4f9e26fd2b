// Buffers of embedding rows, or of ids without rows, on their way to or from a checkpoint.
#pragma once

#include "embedding/admission.h"

// What a file lists for a table: ids of some IdStanding, or those with rows.
enum { LIST_ROWS = IDS_COUNTED + 1, LIST_COUNT };

// The arrays of a RowChunk.
typedef enum RowField {
    FIELD_TABLES,
    FIELD_IDS,
    FIELD_WEIGHTS,
    FIELD_STATE,
    FIELD_AGES,
    FIELD_COUNTS,
    ROW_FIELDS
} RowField;

// A field as a table's array in a file. One that the table lacks has no name.
typedef struct FieldArray {
    const char *leaf;
    Type type;
    int columns; // 0 for a vector
} FieldArray;

FieldArray field_array(const EmbeddingSpec *spec, int table, int list, RowField field);

typedef struct RowBuffer {
    int64_t count, capacity;
    size_t bytes[ROW_FIELDS]; // of a row; an array of 0 bytes is NULL
    char *fields[ROW_FIELDS];
} RowBuffer;

// For a list of an engine's tables, with the fields that any of them has.
RowBuffer row_buffer_make(const EmbeddingSpec *spec, int engine, int list);

// A row's bytes in a file.
size_t row_buffer_file_bytes(const RowBuffer *buffer);

// The rows to handle at a time, so that memory stays bounded.
int64_t row_buffer_limit(const RowBuffer *buffer);

// Sets the number of rows. Their content is undefined.
void row_buffer_resize(RowBuffer *buffer, int64_t count);
void row_buffer_free(RowBuffer *buffer);

// The same memory, with ages that count back from `step`.
RowChunk row_buffer_chunk(const RowBuffer *buffer, int64_t step);

// Copies the rows, in a stable order by `keys`, and fills `counts` with the rows of each key.
void row_buffer_sort(const RowChunk *from, const int32_t *keys, int key_count, RowBuffer *to,
                     int64_t *counts);
