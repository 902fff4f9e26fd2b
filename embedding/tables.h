// Tables of rows under raw 64-bit ids, sharded by key over the ranks: this rank's part of them.
#pragma once

#include "embedding/engine_spec.h"
#include "embedding/store/store.h"

// How often an id below min_count has come, and the step when it last did.
typedef struct IdCount {
    uint64_t id;
    int32_t count, step;
} IdCount;

typedef struct IdCounts {
    IdCount *items;
    int64_t count;
} IdCounts;

typedef struct EmbeddingTables {
    EmbeddingSpec spec;
    EngineSpec *engines;
    TableRules *rules; // of all tables, on the host
    Stores stores;
    IdCounts *counted; // by table
    Buffer staging;    // pinned, for rows on their way in and out
} EmbeddingTables;

// What scoring has met in a column. Padding is no id.
typedef struct UnseenCount {
    int64_t cells, ids, unseen; // the last have no row of their own
} UnseenCount;

// They are empty, and belong to the current scope and to `device`.
EmbeddingTables *tables_create(Device *device, const EmbeddingOps *ops, const EmbeddingSpec *spec);
EmbeddingStats tables_stats(const EmbeddingTables *tables);

static inline Store *tables_store_of(const EmbeddingTables *tables, int table) {
    return &tables->stores.items[tables->spec.tables[table].engine];
}

// The rest copies rows in and out, in host memory. No batch may be in flight.

// Rows of one engine in the caller's arrays. Ids are after the table's modulus.
typedef struct RowChunk {
    int64_t count;
    int32_t *tables;  // [count]
    uint64_t *ids;    // [count]
    void *weights;    // [count][width] of the spec's row_type, without padding
    float *state;     // [count][embedding_state_width]; NULL leaves it out, or starts it afresh
    uint32_t *ages;   // [count]: steps since the last use; NULL leaves them out, or takes 0
    uint32_t *counts; // [count], of ids below min_count; else NULL
    int64_t step;     // from which the ages count back
    float *scales, *offsets; // [count], to import rows of TYPE_I8
} RowChunk;

static inline uint32_t age_at(int64_t step, int32_t last_step) {
    return (uint32_t)MIN(MAX(step - last_step, 0), EMBEDDING_MAX_AGE);
}

static inline int32_t step_of_age(int64_t step, uint32_t age) {
    return (int32_t)(step - MIN(age, EMBEDDING_MAX_AGE));
}

Key *chunk_keys(const RowChunk *chunk); // to be freed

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

// In tables that only score: writes over the rows with these numbers, through TABLES_REPLACE_BYTES
// of `staging` for each besides its own.
enum { TABLES_REPLACE_BYTES = sizeof(Move) + sizeof(int32_t) };
void tables_replace(EmbeddingTables *tables, const int32_t *numbers, const RowChunk *chunk);

// A table whose min_count is above 1 has a row for rare ids, the same on all ranks. The arrays
// are as in RowChunk, for one row. Every rank imports it.
void tables_export_rare(EmbeddingTables *tables, int table, void *weights, float *state);
void tables_import_rare(EmbeddingTables *tables, int table, const void *weights,
                        const float *state);
