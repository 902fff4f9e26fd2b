// A checkpoint's weights as plain arrays, with no device and in bounded memory. Nothing here is
// collective.
#pragma once

#include "app/checkpoint/arrays.h"
#include "app/checkpoint/checkpoint.h"

// `weights` is [count][width] of the type that was asked for.
typedef void (*TableVisitor)(void *context, const uint64_t *ids, const void *weights,
                             int64_t count);

// Visits all rows of a table in chunks, in the same order each time. `type` is TYPE_F32, TYPE_BF16
// or TYPE_F16. The manifest has each table's number of rows.
void checkpoint_visit_table(const Checkpoint *checkpoint, const char *table, int width, Type type,
                            TableVisitor visit, void *context);

// Reads a table's row of rare ids. Returns false if the table has no such row.
bool checkpoint_read_rare(const Checkpoint *checkpoint, const char *table, int width, Type type,
                          void *weights);

// The same from one file, and with the optimizer's state unless `state` is NULL.
bool table_read_rare(ArrayFile *file, const char *table, int width, Type type, void *weights,
                     int state_width, float *state);

// The path of a table's array `leaf` within an embedding file, to be freed. Any table name gives
// one group of its own.
char *table_array_name(const char *table, const char *leaf);
