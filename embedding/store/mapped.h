// Rows that the CPU reads where another owner has them, such as a mapped file. They have no
// padding, and each table's may lie anywhere. A store of such rows only scores.
#pragma once

#include "embedding/store/store.h"

typedef struct TableRows {
    int64_t count;
    const uint64_t *ids;           // [count], after the table's modulus
    const char *weights;           // [count][width] of the store's row_type
    const float *scales, *offsets; // [count], with TYPE_I8: a value is fmaf(q, scale, offset)
} TableRows;

// Gives an empty store without a cache the rows that `rank` owns of tables[t], for each t below
// `count`. They must outlive it. Returns the number of a table that has an id twice, or -1.
int store_map(Store *store, const TableRows *tables, int count, int rank, int ranks);

// The ops `gather` and `pool`, from such a store's rows into vectors of a float type.
void mapped_gather(const Store *store, const GatherArgs *args);
void mapped_pool(const Store *store, const PoolArgs *args);
