// One rank's rows. An index maps a key to a row number that never changes. The row lies in device
// memory under that number, or behind a cache, whose slot is then its place.
#pragma once

#include "embedding/ops/ops.h"

// Row numbers and index entries are 32-bit.
enum { STORE_MAX_ROWS = 1500 * 1000 * 1000 };

typedef struct Cache Cache;

typedef struct Store {
    Device *device;
    const EmbeddingOps *ops;
    const TableRules *rules; // on the device
    RowFormat format;
    Type row_type;
    int rare_rows; // the first rows, one for each table or none, which are always on the device
    int64_t most_rows;
    EmbeddingStats stats; // all but `rows`
    Index index;
    Region *rows;              // the rows, or the cache's slots
    Region *keys;              // of each row, pinned
    Cache *cache;              // NULL for the device store
    Counters *counters, *seen; // on the device, and a pinned copy
    Event *counted;            // `seen` is up to date
} Store;

RowFormat store_row_format(const EmbeddingSpec *spec);

// The entries of an index that has just grown to hold `keys`.
int64_t store_index_size(int64_t keys);

void store_open(Store *store, Device *device, const EmbeddingOps *ops, const EmbeddingSpec *spec,
                const TableRules *rules);

Vectors store_vectors(const Store *store);

// Has the counters copied to the host. store_counters waits for the latest such copy.
void store_publish(Store *store, Stream *stream);
Counters store_counters(Store *store);

// Looks the keys up, and makes room for the new ones. Returns false, with nothing changed, if
// there is none.
bool store_find(Store *store, Stream *stream, const KeyList *list, EmbeddingMode mode);

// After store_find: creates what the mode asks for, and puts every row in its place.
void store_place(Store *store, Stream *stream, const KeyList *list, EmbeddingMode mode);

// Drops the keys that have no row and were counted fewer than `least` times.
void store_drop_rare(Store *store, int32_t least);

// With the device idle: enters keys as `creation` says, imported ones under the next row numbers.
// Returns the index of a key that had a row already or is there twice, or -1.
int64_t store_enter(Store *store, const Key *keys, int count, Creation creation);

// With the device idle: copies whole rows, by number, to the host's `rows` or, `writing`, back.
void store_copy(Store *store, int64_t first, int64_t count, char *rows, bool writing);
