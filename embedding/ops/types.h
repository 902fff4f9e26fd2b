// The engine's data as it lies in device memory.
#pragma once

#include "embedding/ops/spec.h"
#include "runtime/base/random.h"

// Values of Key.table for padding, and for a table's ids below min_count. The `id` of such a rare
// key is the table's number, which is also the number of the row that those ids share.
enum { TABLE_RARE = -1, TABLE_PADDING = -2 };

typedef struct __attribute__((aligned(16))) Key {
    uint64_t id;
    int32_t table;
    int32_t count; // how often a batch has it; key_equal ignores it
} Key;

PORTABLE bool key_equal(Key a, Key b) {
    return a.id == b.id && a.table == b.table;
}

// Each use has its own hash, or one rank's keys would crowd a part of its index.
typedef enum HashUse { HASH_OWNER = 1, HASH_GROUP, HASH_INDEX } HashUse;

// A hash below `size`.
PORTABLE uint32_t key_hash(Key key, HashUse use, uint32_t size) {
    uint64_t salt = ((uint64_t)(uint32_t)key.table * 4 + use) * 0x9e3779b97f4a7c15ULL;
    return (uint32_t)((hash_mix(key.id ^ salt) >> 32) * size >> 32);
}

// The number of a key's table, also for a rare key.
PORTABLE int32_t key_table(Key key) {
    return key.table == TABLE_RARE ? (int32_t)key.id : key.table;
}

// An engine has them for every table, with {0} for those of other engines.
typedef struct TableRules {
    uint64_t modulus, padding_id, seed;
    float scale;
    Initializer initializer; // never INIT_SQRT_ROWS
    int32_t min_count, evict_after;
    bool has_padding, averages, evicts;
} TableRules;

// The index is an open-addressed hash table. A key that has no row yet, but is being counted for
// min_count or was admitted, has `row` = -1 - its count.
typedef struct __attribute__((aligned(16))) Entry {
    uint64_t id;
    int32_t table_plus_1; // 0 if the entry is empty
    int32_t row;
} Entry;

// A removed entry's `table_plus_1`, which searches pass until the index is built again; and the
// `row` of an admitted key whose row was evicted.
enum { ENTRY_REMOVED = -1, ENTRY_EVICTED = -INT32_MAX };

typedef struct Index {
    Entry *entries;
    uint32_t size;
} Index;

// A look-up gives this for a key that is not in the index, and -2 - e for one in entry e with no
// row.
enum { ROW_NONE = -1 };

typedef struct Counters {
    int32_t rows, entries;
    int32_t removed;            // of the entries
    int32_t stale;              // rows that the latest list_stale found
    int32_t missing;            // keys of the latest look-up that need a row
    int32_t fetches, evictions; // of the cache, for the latest batch
    int32_t filled;             // cache slots that have ever held a row
    int64_t hand;               // of the cache's clock
    int64_t renewed;            // expired rows that a batch has started afresh
} Counters;

// In a store that evicts, each table's number of rows follows.
PORTABLE int32_t *counters_table_rows(Counters *counters) {
    return (int32_t *)(counters + 1);
}

// What such a store keeps of each row, on the device. It repeats the keys, since a GPU reaches
// scattered ones in the host's memory too slowly. A training step reads only the steps, which lie
// apart so that they take few pages and cache lines.
typedef struct RowUses {
    Key *keys;
    int32_t *steps; // the latest whose batch had the row; NULL in other stores
} RowUses;

// Below it are the rows of earlier steps, and those of this step whose ids have a lower hash.
typedef struct Cutoff {
    uint64_t hash;
    int32_t step;
} Cutoff;

// The bins of a histogram are 2^shift wide, and begin at `low`. One pass fills up to MOST_BINNED.
enum { BIN_BITS = 12, BIN_COUNT = 1 << BIN_BITS, MOST_BINNED = 32 };

typedef struct Bins {
    uint64_t low;
    int shift;
} Bins;

// -1 for a value outside them.
PORTABLE int bin_of(Bins bins, uint64_t value) {
    uint64_t bin = (value - bins.low) >> bins.shift;
    return value >= bins.low && bin < BIN_COUNT ? (int)bin : -1;
}

typedef struct __attribute__((aligned(16))) CacheSlot {
    int32_t row_plus_1; // 0 if the slot is empty
    int32_t batch;      // the latest that used it
    int32_t dirty, referenced;
} CacheSlot;

typedef struct Move {
    int32_t row, slot;
} Move;

// A vector has `stride` elements, of which those after `dim` are zero.
typedef struct VectorShape {
    int dim, stride, parts;
    int part_end[EMBEDDING_MAX_PARTS]; // the last is `stride`
} VectorShape;

// An array of vectors. One of TYPE_I8 is followed by a float scale for each part.
typedef struct Vectors {
    char *base;
    int pitch; // bytes, a multiple of 16
    Type type;
} Vectors;

PORTABLE char *vector_at(Vectors vectors, int64_t index) {
    return vectors.base + index * vectors.pitch;
}

// A row is a vector of weights, then the optimizer's floats, then, with L2, the number of the
// latest step whose batch had it.
typedef struct RowFormat {
    VectorShape shape;
    OptimizerKind optimizer;
    int state_offset, stamp_offset; // bytes; the latter is 0 without L2
    int bytes;
} RowFormat;

// A key's gradient is that of its first position plus those of its repeats. These are summed in
// chunks of this many, and the chunks' sums in order. That fixes the bits, and cuts a hot key into
// equal pieces of work.
enum { CHUNK_LENGTH = 64 };

// Where a key's gradients are.
typedef struct __attribute__((aligned(16))) KeyRun {
    int32_t source;        // of its first position; negative for a row that the batch lacks
    int32_t first, length; // of its repeats in KeyGroups.sources; zeros if it has none
    int32_t chunk;         // the first of their chunks, if they fill more than one; else -1
} KeyRun;

typedef struct Chunk {
    int32_t first, length;
} Chunk;

typedef struct GroupCounts {
    int32_t positions, distinct, chunks;
    int32_t leading; // on one rank: the distinct keys among the first `leading` positions
} GroupCounts;

// A list of keys with equal ones grouped. A position is an index into the list. The distinct keys
// are in order of owner, then of first position.
typedef struct KeyGroups {
    GroupCounts *counts;
    Key *distinct;
    int32_t *inverse; // [positions]: which of `distinct`
    KeyRun *runs;     // [distinct]
    int32_t *sources; // [positions - distinct]: each repeat's gradient vector, by first position
    Chunk *chunks;    // of the long runs, in no fixed order
    int capacity;     // of positions
} KeyGroups;

PORTABLE int most_chunks(int positions) {
    return positions / (CHUNK_LENGTH / 2) + 1;
}
