// Rows that the CPU reads where another owner has them, such as a mapped file. They have no
// padding, and each table's may lie anywhere. A store of such rows only scores. It never writes
// them, and keeps the rows that replace them in its own memory.
#pragma once

#include "embedding/store/store.h"

typedef struct TableRows {
    int64_t count;
    const uint64_t *ids;           // [count], after the table's modulus
    const char *weights;           // [count][width] of the store's row_type
    const float *scales, *offsets; // [count], with TYPE_I8: a value is fmaf(q, scale, offset)
} TableRows;

// Each table's row numbers begin a block of their own, so that one look gives a row's address.
enum { MAPPED_BLOCK_ROWS = 1024 };

struct Mapped {
    const char **weights;            // by block
    const float **scales, **offsets; // the same, with TYPE_I8
    int32_t first_own, end;          // the row numbers of the store's own memory
    int32_t *unused;                 // those of them that no key has
    int32_t unused_count;
    int64_t keys;
};

static inline size_t mapped_row_bytes(const Store *store) {
    return (size_t)store->format.shape.dim * type_size(store->row_type);
}

// Gives an empty store without a cache the rows that `rank` owns of tables[t], for each t below
// `count`. They must outlive it. Returns the number of a table that has an id twice, or -1.
int store_map(Store *store, const TableRows *tables, int count, int rank, int ranks);

// The ops `gather` and `pool`, from such a store's rows into vectors of a float type.
void mapped_gather(const Store *store, const GatherArgs *args);
void mapped_pool(const Store *store, const PoolArgs *args);

// A change of rows. The distinct keys are the `evicted` that lose their rows, and then those that
// get new ones.
typedef struct MappedChange {
    Store *store;
    const Key *keys;
    int evicted, changed;
    int32_t *rows; // [changed], of which the first `staged` are written
    int staged;
    Index index; // a larger one until the commit and the old one after it; or {0}
} MappedChange;

// These two may run while others score. The first makes room, where `added` of the keys have no row
// yet. The change must then last as long as the current scope. The second copies the next keys'
// rows.
void mapped_begin_change(MappedChange *change, int added);
void mapped_stage(MappedChange *change, const TableRows *rows);

// These two may not. Only the first can fail, and no score shows it.
void mapped_reserve(Store *store);
void mapped_commit(MappedChange *change);
