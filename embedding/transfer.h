// Rows into and out of the engine, in host memory, for checkpoints. No batch may be in flight, and
// nothing here is collective.
#pragma once

#include "embedding/embedding.h"

// Rows in the caller's arrays. Ids are after the table's modulus.
typedef struct RowChunk {
    int64_t count;
    int32_t *tables; // [count]
    uint64_t *ids;   // [count]
    void *weights;   // [count][dim] of the spec's row_type, without padding
    float *state;    // [count][embedding_state_width]; NULL leaves it out, or starts it afresh
} RowChunk;

const EmbeddingSpec *embedding_spec(const Embedding *embedding);

// Floats of optimizer state in a row: all of the first kind, then all of the second.
int embedding_state_width(const EmbeddingSpec *spec);

int embedding_owner(int table, uint64_t id, int ranks);

// This rank's rows in each table. Returns their sum.
int64_t embedding_count_rows(Embedding *embedding, int64_t *per_table);

// Fills `chunk` with this rank's rows from number `first` on, with the tables mixed.
void embedding_export(Embedding *embedding, int64_t first, const RowChunk *chunk);

// Adds rows that this rank owns, whatever min_count says. Returns the index of a row whose key
// was there already, or -1. A store without room ends the job.
int64_t embedding_import(Embedding *embedding, const RowChunk *chunk);

// Where min_count is above 1, each table has a row for rare ids, the same on all ranks. The arrays
// are as in RowChunk, for one row. Every rank imports it.
void embedding_export_rare(Embedding *embedding, int table, void *weights, float *state);
void embedding_import_rare(Embedding *embedding, int table, const void *weights,
                           const float *state);

// This rank's keys that min_count admitted and training has not met yet. `visit` gets them in
// chunks with only `tables` and `ids` set. Importing them stands in for the counting pass.
void embedding_export_admitted(Embedding *embedding, void (*visit)(void *, const RowChunk *),
                               void *context);
void embedding_import_admitted(Embedding *embedding, const RowChunk *chunk);
