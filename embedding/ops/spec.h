// The tables' settings, a batch's ids, and statistics.
#pragma once

#include "optim/step.h"
#include "runtime/device/device.h"
#include "runtime/device/features.h"

typedef struct EmbeddingOps EmbeddingOps;
extern const EmbeddingOps embedding_cpu_ops, embedding_cuda_ops;

enum { EMBEDDING_MAX_PARTS = 16, EMBEDDING_MAX_DIM = 4096, EMBEDDING_MAX_ENGINES = 128 };

// The limit on one rank keeps positions within 32 bits, and a sort's counts within a stream's
// scratch.
enum { EMBEDDING_MAX_BATCH_IDS = 100 * 1000 * 1000 };

// A row's last step has 32 bits, and lies before step 0 if an earlier run trained it.
// What has EMBEDDING_EVERY_STEP as its last stays of age 0 throughout the run.
enum { EMBEDDING_MAX_AGE = 1 << 30, EMBEDDING_MAX_STEPS = 1000 * 1000 * 1000 };
enum { EMBEDDING_EVERY_STEP = EMBEDDING_MAX_STEPS + 1 };

typedef enum Initializer {
    INIT_UNIFORM,          // within +-scale
    INIT_NORMAL,           // deviation `scale`
    INIT_TRUNCATED_NORMAL, // the same, within two deviations
    INIT_CONSTANT,         // `scale`
    INIT_SQRT_ROWS,        // uniform within +-sqrt(1 / rows)
} Initializer;

typedef enum Pooling { POOL_SUM, POOL_MEAN } Pooling;
typedef enum StoreKind { STORE_DEVICE, STORE_HOST, STORE_DISK } StoreKind;

// What a table's rows hold.
typedef struct RowSpec {
    int width;
    int parts[EMBEDDING_MAX_PARTS]; // widths of independent embeddings, which add up to `width`
    int part_count;                 // at least 1
    Optimizer optimizer; // OPTIMIZER_SGD, which has no state, for a model that only scores
} RowSpec;

typedef struct TableSpec {
    const char *name;
    int dim; // of its embedding, which a model's extra parts may follow in the row
    RowSpec row;
    int engine; // the tables of one engine have the same `row`
    double lr;
    Pooling pooling;
    int64_t min_count;
    int64_t counts_per_row;        // of ids below min_count, which are kept for a later run
    int64_t max_rows, evict_after; // over all ranks, and in steps; 0 is no limit
    Initializer initializer;
    float scale;
    int64_t rows;     // the expected number, for INIT_SQRT_ROWS; never a limit
    uint64_t modulus; // ids are taken modulo this, unless it is 0
    bool has_padding; // `padding_id`, before the modulus, reads zeros and is never updated
    uint64_t padding_id;
} TableSpec;

// Ids of a bag column that are not pooled: each is a token, with a vector and a gradient of its
// own.
typedef struct TokenList {
    int column;
    int capacity; // of tokens, on any one rank
} TokenList;

// Its arrays and names must outlive the tables.
typedef struct EmbeddingSpec {
    const TableSpec *tables;
    int table_count, engine_count;
    int singles, bags;       // columns of one id, and of any number; singles come first
    int lead;                // as Features has it; only without singles, and with one engine
    const int *column_table; // [singles + bags]
    const TokenList *lists;  // a column may have several, and with any it is not pooled
    int list_count;
    int64_t min_count; // the greatest of the columns' tables
    float l2;          // adds l2 w to the gradient of every row, at every step
    bool clip;         // `update` must wait for the global norm
    StoreKind store;
    size_t cache_bytes;    // per rank, in front of the host or disk store
    size_t store_bytes;    // per rank; 0 is all the room there is
    const char *directory; // for the disk store's file
    Type row_type;         // TYPE_F32, TYPE_BF16 or TYPE_F16; only to score, TYPE_I8
    Type exchange_type;    // TYPE_F32, TYPE_BF16 or TYPE_I8
    Type feature_type;     // TYPE_F32 or TYPE_BF16
    int max_samples;       // of a batch, on any one rank
    uint64_t seed;
} EmbeddingSpec;

static inline const TableSpec *spec_column_table(const EmbeddingSpec *spec, int column) {
    return &spec->tables[spec->column_table[column]];
}

static inline bool table_evicts(const TableSpec *table) {
    return table->max_rows > 0 || table->evict_after > 0;
}

// Whether the table of some column does.
static inline bool spec_evicts(const EmbeddingSpec *spec) {
    bool evicts = false;
    for (int column = 0; column < spec->singles + spec->bags; column++) {
        evicts |= table_evicts(spec_column_table(spec, column));
    }
    for (int list = 0; list < spec->list_count; list++) {
        evicts |= table_evicts(spec_column_table(spec, spec->lists[list].column));
    }
    return evicts;
}

// The number of a column's first list, or -1.
static inline int spec_column_list(const EmbeddingSpec *spec, int column) {
    for (int list = 0; list < spec->list_count; list++) {
        if (spec->lists[list].column == column) {
            return list;
        }
    }
    return -1;
}

static inline const RowSpec *spec_engine_row(const EmbeddingSpec *spec, int engine) {
    const TableSpec *table = spec->tables;
    while (table->engine != engine) {
        table++;
    }
    return &table->row;
}

typedef struct TokenIds {
    const uint64_t *ids;
    int count; // may pass the capacity in a batch that is only planned and routed
} TokenIds;

// This rank's part of a batch, in device memory that stays put until the slot is planned again.
typedef struct Ids {
    int samples;                 // may be 0
    const uint64_t *singles;     // [samples][singles]
    const int32_t *bag_offsets;  // [samples * bags + 1]; bag b of sample s is s * bags + b
    const int32_t *host_offsets; // the same in host memory; needed only with several engines
    const uint64_t *bag_ids;
    int bag_id_count;
    const TokenIds *lists; // [list_count], in host memory
} Ids;

typedef enum EmbeddingMode {
    EMBEDDING_TRAIN, // creates the rows of new keys
    EMBEDDING_SCORE, // changes no row, and counts the ids that have none
    EMBEDDING_COUNT, // plan and route only: counts the keys, for min_count
} EmbeddingMode;

// The rows that are there, and those that were made and evicted since the tables were loaded.
typedef struct RowTotals {
    int64_t held, made, evicted;
} RowTotals;

// This rank's totals so far. It does not wait, so they are exact only after device_drain.
typedef struct EmbeddingStats {
    RowTotals rows;
    int64_t cache_lookups, cache_hits;
    int64_t bytes_fetched, bytes_written_back;
    int64_t device_full; // 1 if the host or disk store was full for want of device memory
} EmbeddingStats;
