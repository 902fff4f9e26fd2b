// Tables of rows under raw 64-bit ids, sharded by key over the ranks: this rank's part of them.
#pragma once

#include "embedding/engine_spec.h"
#include "embedding/store/store.h"

typedef struct EmbeddingTables {
    EmbeddingSpec spec;
    EngineSpec *engines;
    TableRules *rules; // of all tables, on the host
    Stores stores;
    Buffer staging; // pinned, for rows on their way in and out
} EmbeddingTables;

// What scoring has met in a column. Padding is no id.
typedef struct UnseenCount {
    int64_t cells, ids, unseen; // the last have no row of their own
} UnseenCount;

// They are empty, and belong to the current scope and to `device`.
EmbeddingTables *tables_create(Device *device, const EmbeddingOps *ops, const EmbeddingSpec *spec);
EmbeddingStats tables_stats(const EmbeddingTables *tables);

// The rest copies rows in and out, in host memory. No batch may be in flight.

// Rows of one engine in the caller's arrays. Ids are after the table's modulus.
typedef struct RowChunk {
    int64_t count;
    int32_t *tables; // [count]
    uint64_t *ids;   // [count]
    void *weights;   // [count][width] of the spec's row_type, without padding
    float *state;    // [count][embedding_state_width]; NULL leaves it out, or starts it afresh
} RowChunk;

// Floats of optimizer state in a row: all of the first kind, then all of the second.
int embedding_state_width(const RowSpec *row);

int embedding_owner(int table, uint64_t id, int ranks);

// This rank's rows in each table. Returns their sum.
int64_t tables_count_rows(EmbeddingTables *tables, int64_t *per_table);

// The ids of those of one table, in no fixed order and in new memory.
uint64_t *tables_list_ids(EmbeddingTables *tables, int table, int64_t *count);

// Fills `chunk` with this rank's rows of an engine from number `first` on, with the tables mixed.
void tables_export(EmbeddingTables *tables, int engine, int64_t first, const RowChunk *chunk);

// Adds one or more rows that this rank owns, whatever min_count says. Returns the index of a row
// whose key was there already, or -1. It fails if the store has no room.
int64_t tables_import(EmbeddingTables *tables, const RowChunk *chunk);

// A table whose min_count is above 1 has a row for rare ids, the same on all ranks. The arrays
// are as in RowChunk, for one row. Every rank imports it.
void tables_export_rare(EmbeddingTables *tables, int table, void *weights, float *state);
void tables_import_rare(EmbeddingTables *tables, int table, const void *weights,
                        const float *state);

// This rank's keys that min_count admitted and training has not met yet. `visit` gets them in
// chunks with only `tables` and `ids` set. Importing them stands in for the counting pass.
void tables_export_admitted(EmbeddingTables *tables, void (*visit)(void *, const RowChunk *),
                            void *context);
void tables_import_admitted(EmbeddingTables *tables, const RowChunk *chunk);
