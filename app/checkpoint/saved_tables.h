// A model's tables as a checkpoint has them. After a change of columns, one may have had another
// name there, or another number of extra parts in its rows.
#pragma once

#include "app/checkpoint/checkpoint.h"
#include "app/checkpoint/row_buffer.h"

// `spec`, with each table's name and row as in the checkpoint's files.
EmbeddingSpec saved_tables(const Checkpoint *checkpoint, const EmbeddingSpec *spec);

// Copies the weights or the state of `count` rows of a table from the one form to the other. A part
// that they gain starts as their embedding, and those at the end that no column reads are cut.
void saved_fit(const EmbeddingSpec *saved, const EmbeddingSpec *spec, int table, RowField field,
               int64_t count, const void *from, void *to);
