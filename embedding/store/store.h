// One rank's rows of one engine. An index maps a key to a row number, which only the removal of
// other rows changes. The row lies in device memory under that number, or behind a cache, whose
// slot is then its place.
#pragma once

#include "embedding/ops/ops.h"

// Row numbers and index entries are 32-bit.
enum { STORE_MAX_ROWS = 1500 * 1000 * 1000 };

typedef struct Cache Cache;
typedef struct Mapped Mapped;
typedef struct Store Store;

// A rank's stores, one for each engine, and the limits that they share.
typedef struct Stores {
    Store *items;
    int count;
    int engines;               // that it will have
    size_t row_bytes;          // of one row of each
    size_t most_bytes;         // of rows; 0 is all the room there is
    size_t cache_bytes;        // of the caches' slots
    bool warned;               // that the caches have grown past that
    int64_t least_cache_bytes; // that a new run needs, where that is more; else 0
    Buffer removal[2];         // by MemoryKind, for removal.c
} Stores;

// A cache's part of cache_bytes, and what that follows from.
typedef struct CacheShare {
    int64_t capacity;              // slots that it may grow to, besides the rare rows'
    int64_t batches;               // that it has served
    int in_flight[PIPELINE_SLOTS]; // keys of the latest of them
} CacheShare;

struct Store {
    Stores *all;
    Device *device;
    const EmbeddingOps *ops;
    const TableRules *rules; // on the device
    RowFormat format;
    Type row_type;
    int rare_rows; // the first rows, one for each table or none, which are always on the device
    EmbeddingStats stats; // without what the counters have; see store_stats
    int64_t imported;     // rows
    Index index;
    Region *rows;              // the rows, or the cache's slots
    Region *keys;              // of each row, pinned
    Region *used_keys, *steps; // its RowUses, if some table evicts; else NULL
    Vectors rare;              // where the rare rows are instead if the others are of TYPE_I8
    Mapped *mapped;            // where the rows are mapped instead; or NULL
    Cache *cache;              // NULL for the device store
    CacheShare share;
    Counters *counters, *seen; // on the device, and a pinned copy
    size_t counter_bytes;
    Event *counted; // `seen` is up to date
};

RowFormat store_row_format(const EmbeddingSpec *spec, const RowSpec *row);

// The entries of an index that has just grown to hold `keys`.
int64_t store_index_size(int64_t keys);

// Whether the index must grow before it has so many.
static inline bool store_index_is_crowded(const Store *store, int64_t entries) {
    return entries * 10 > (int64_t)store->index.size * 7;
}

// Opens the next engine's store, from that engine's own spec. `items` must have room for it.
void stores_add(Stores *all, Device *device, const EmbeddingOps *ops, const EmbeddingSpec *spec,
                const RowSpec *row, const TableRules *rules);

// The pass that counts for min_count leaves out the stores that have none.
static inline bool store_takes_part(const Store *store, EmbeddingMode mode) {
    return mode != EMBEDDING_COUNT || store->rare_rows;
}

Vectors store_vectors(const Store *store);

static inline bool store_evicts(const Store *store) {
    return store->steps != NULL;
}

static inline RowUses store_uses(const Store *store) {
    return store_evicts(store) ? (RowUses){.keys = (Key *)store->used_keys->base,
                                           .steps = (int32_t *)store->steps->base}
                               : (RowUses){0};
}

// The ops `gather` and `pool` from the store's rows, by their places.
void store_gather(const Store *store, Stream *stream, GatherArgs args);
void store_pool(const Store *store, Stream *stream, PoolArgs args);

// Has the counters copied to the host. store_counters waits for the latest such copy.
void store_publish(Store *store, Stream *stream);
Counters store_counters(Store *store);

// From that copy, without waiting.
EmbeddingStats store_stats(const Store *store);
int32_t store_table_rows(const Store *store, int table); // 0 unless the store evicts

// Looks up a list of keys in each store, and makes room for the new ones. Returns false, with
// nothing changed in any, if there is none.
bool stores_find(Stores *all, Stream *stream, const KeyList *lists, EmbeddingMode mode);

// After stores_find: creates what the mode asks for, and puts every row in its place. `step` is
// as embedding_route has it.
void store_place(Store *store, Stream *stream, const KeyList *list, EmbeddingMode mode,
                 int64_t step);

// Drops the keys that have no row and were counted fewer times than their table's min_count.
void store_drop_rare(Store *store);

// With the device idle: enters keys as `creation` says, imported ones under the next row numbers.
// Returns the index of a key that had a row already or is there twice, or -1.
int64_t store_enter(Store *store, const Key *keys, int count, Creation creation);

// Whole rows and their numbers, in pinned memory that the call may change.
typedef struct RowWrites {
    int count;
    char *rows;
    int32_t *numbers;
    Move *moves; // room for them
} RowWrites;

// With the device idle, in a store that only scores: writes over those rows.
void store_replace(Store *store, const RowWrites *writes);

typedef struct StoreGrowth {
    int64_t keys, rows; // that will be entered, and by which the rows will have grown in the end
} StoreGrowth;

// With the device idle: makes that room in each store, or fails.
void stores_reserve(Stores *all, const StoreGrowth *growth);

// With the device idle: copies whole rows, by number, to the host's `rows` or, `writing`, back.
void store_copy(Store *store, int64_t first, int64_t count, char *rows, bool writing);
