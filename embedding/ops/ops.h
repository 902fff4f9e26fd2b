// The engine's ops. Those that may run in a graph take their counts from device memory.
#pragma once

#include "embedding/ops/types.h"
#include "runtime/base/exact.h"

// Where an engine that has only some of a batch's columns finds their ids. {0} stands for all.
typedef struct IdSubset {
    const int32_t *single_columns; // which of a sample's `all_singles` ids it has
    int all_singles;
    const int32_t *bag_starts; // of its bags in Ids.bag_ids; Ids.bag_offsets count only their ids
} IdSubset;

// A key for each id of a batch: the singles sample by sample, then the bags' ids.
typedef struct MakeKeysArgs {
    Ids ids;
    IdSubset subset;
    bool counting; // for min_count, so the ids of tables without one become padding
    int singles, lead, bags;
    const int32_t *column_table;
    const TableRules *rules;
    Key *keys;
    int32_t *sources; // in Features.gradient; NULL without bags, where it is the position
    int first_source; // is added to the singles'
    float *scales;    // by source: 1 over a bag's ids; NULL unless bags are averaged
} MakeKeysArgs;

// The place in Features.gradient of a bag, where each sample has `before` vectors before its bags.
PORTABLE int bag_source(int bag, int bags, int before) {
    return bag + (bag / bags + 1) * before;
}

// In tables with a min_count, replaces with the rare key each key that is not in the index or, if
// `need_row`, has no row.
typedef struct MarkRareArgs {
    Index index;
    const TableRules *rules;
    Key *keys;
    int count;
    bool need_row;
} MarkRareArgs;

// Fills `groups` from a list of keys: finds the distinct ones, and sorts their repeats by them.
typedef struct GroupArgs {
    const Key *keys;
    const int32_t *sources; // NULL: each position itself
    int count, leading, ranks;
    KeyGroups groups;
    int32_t *owners;       // [distinct], and
    int64_t *peer_counts;  // [ranks]: the distinct keys of each owner; both optional for one rank
    int32_t *work;         // [group_work_count(count)]
    bool without_runs;     // no gradient will come, so the repeats need no sort
    GroupCounts *for_host; // pinned, or NULL: gets the counts, without the chunks
} GroupArgs;

// A small batch waits for its longest chain of probes, and a large one for the cache.
PORTABLE int64_t group_table_size(int count) {
    return round_up(MAX((int64_t)count * 3 / 2, MIN((int64_t)count * 3, 1 << 20)) + 1, 64);
}

PORTABLE int64_t group_work_count(int count) {
    return group_table_size(count) + 6 * round_up(count, 64) + 64;
}

// Distinct keys, with their row numbers and the places of those rows in device memory.
typedef struct KeyList {
    const Key *keys;
    const int32_t *count; // at most `most`; NULL if it is just that
    int most;
    int32_t *rows, *places; // the same array without a cache
} KeyList;

PORTABLE bool key_list_has(const KeyList *list, int64_t i) {
    return !list->count || i < *list->count;
}

// Sets list.rows, and adds the keys without a row to counters->missing.
typedef struct LookupArgs {
    Index index;
    KeyList list;
    Counters *counters;
} LookupArgs;

typedef enum Creation {
    CREATE_ROWS,     // numbered in no fixed order
    CREATE_IMPORTED, // key i gets row first_row + i
    CREATE_ENTRIES,  // without rows
    CREATE_EVICTED,  // the same, marked ENTRY_EVICTED
} Creation;

// Enters the keys for which a look-up found no row, and updates list.rows.
typedef struct CreateArgs {
    LookupArgs lookup;
    Creation creation;
    int32_t first_row;
} CreateArgs;

// Adds each position's count to the entry of its key, until that has reached `enough`.
typedef struct CountKeysArgs {
    Index index;
    const Key *keys;
    const int32_t *inverse, *rows;
    int count;
    int32_t enough;
} CountKeysArgs;

// Copies the entries that are not removed to an empty index, and adds them to counters->entries.
typedef struct RehashArgs {
    Index from, to;
    const TableRules *rules; // unless NULL, drops those with no row and a count below min_count
    bool count_only;         // copies nothing, and ignores `to`
    Counters *counters;
} RehashArgs;

// Gives each of the list's rows a slot of the cache, and lists what must move for that.
typedef struct AssignArgs {
    KeyList list;
    int32_t *slot_of_row; // -1 if not cached
    CacheSlot *slots;
    int32_t fixed, capacity; // the first `fixed` slots are never evicted
    int32_t batch, first_new_row;
    bool dirty;
    Move *fetches[2], *evictions[2]; // each on the device and on the host
    Counters *counters;
} AssignArgs;

// Copies whole rows between the cache and a packed array.
typedef struct MoveRowsArgs {
    Vectors cache;
    char *packed;
    const Move *moves;
    int count;
    bool into_cache;
} MoveRowsArgs;

// Gives the rows from `first_row` on their first values, and records their keys. With `uses` it
// does the same for rows that have expired, and notes that `step` has the list's rows.
typedef struct InitRowsArgs {
    KeyList list;
    int32_t first_row;
    const TableRules *rules;
    RowFormat format;
    Vectors store;
    Key *key_of_row;
    RowUses uses;
    int32_t step; // as embedding_route has it
    Counters *counters;
} InitRowsArgs;

typedef struct UseBins {
    int32_t table, step;
    Bins bins;
} UseBins;

// Adds the rows in [first, end) of each of some tables to its counts[BIN_COUNT]: by their steps
// since its `step` or, `by_id`, those of that step by the hashes of their ids.
typedef struct BinUsesArgs {
    RowUses uses;
    int32_t first, end;
    bool by_id;
    int count, table_count; // of `tables`, and of the model's
    UseBins tables[MOST_BINNED];
    int32_t *counts;
} BinUsesArgs;

// Adds to counters->stale those of `count` rows from `first` on that are below their tables'
// cutoffs, and lists any `most` of them.
typedef struct ListStaleArgs {
    RowUses uses;
    int32_t first, count;
    const Cutoff *cutoffs;
    int32_t *rows;
    int most;
    Counters *counters;
} ListStaleArgs;

// forget_rows takes `rows` out of the index and the cache. Then renumber_rows gives row end + i the
// number moves[i].row there. Neither touches a row's content.
typedef struct RemovalArgs {
    int count;
    int32_t end;
    const int32_t *rows;
    const Move *moves;
    Index index;
    const TableRules *rules; // unless NULL, a key of a table with a min_count keeps its entry
    const Key *key_of_row;   // read only without `uses`
    RowUses uses;
    int32_t *slot_of_row; // NULL without a cache
    CacheSlot *slots;
    Counters *counters;
} RemovalArgs;

// out[i] = table[index[i]].
typedef struct ComposeArgs {
    const int32_t *table, *index;
    int32_t *out;
    int count;
} ComposeArgs;

// Fills Features.index if there are bags. Their vectors come first, the keys' from `first_key` on.
typedef struct IndexFeaturesArgs {
    const int32_t *inverse;
    int32_t *index;
    int samples, singles, bags, first_key;
} IndexFeaturesArgs;

// Adds to counts[column] its ids, and to counts[columns + column] those with a place below `known`.
typedef struct CountUnseenArgs {
    Ids ids;
    int singles, bags;
    const Key *keys;
    const int32_t *inverse, *places;
    int32_t known;
    int64_t *counts;
} CountUnseenArgs;

// to[i] = from[index[i]], converted. A negative index gives zeros. Without `index` it is from[i].
typedef struct GatherArgs {
    Vectors from, to;
    const int32_t *index, *count;
    int most;
    VectorShape shape;
} GatherArgs;

// A bag's vector of `to` = the sum of from[index[i]] over the bag's ids, times its scale.
typedef struct PoolArgs {
    Vectors from, to;
    const int32_t *index, *offsets;
    const float *scales;
    int samples, singles, lead, bags, stride;
} PoolArgs;

// A stored row of TYPE_I8 is followed by a scale and an offset, and a value is fmaf(q, scale,
// offset). The places below `rare_count` are in `rare` instead.
typedef struct Int8Rows {
    Vectors rare; // of TYPE_F32
    int rare_count, dim;
} Int8Rows;

// As `gather` with an index and `pool`, from such rows into vectors of a float type.
typedef struct GatherInt8Args {
    GatherArgs gather;
    Int8Rows rows;
} GatherInt8Args;

typedef struct PoolInt8Args {
    PoolArgs pool;
    Int8Rows rows;
} PoolInt8Args;

// The gradient vectors of grouped positions, of TYPE_F32 or TYPE_BF16. The op `sum_chunks` fills
// `partials`, which the ops below need.
typedef struct Gradients {
    KeyGroups groups;
    Vectors from;
    const float *scales; // by source, or NULL
    float *partials;     // [chunks][stride]
    int stride;
} Gradients;

typedef enum ReduceMode {
    REDUCE_EACH_KEY,  // into to[key]
    REDUCE_RARE_KEYS, // only those, each into to[its table], with touched[its table] set to 1
} ReduceMode;

// Sums each key's gradients.
typedef struct ReduceArgs {
    ReduceMode mode;
    Gradients gradients;
    Vectors to;
    float *touched;
} ReduceArgs;

// The squared norm of the rows' gradients, for clipping. With L2 every row has a gradient, and
// reading them all for the norm would be a second sweep. So an update leaves here L2's part of the
// next norm, and the next step only corrects that for its batch. The sum is exact, so it is the
// same as if it were taken anew. {0} is a start.
typedef struct RowsNorm {
    ExactSum squares;
    int32_t rows; // whose part of L2 it has
} RowsNorm;

typedef enum UpdateMode {
    UPDATE_WEIGHTS, // runs the optimizer
    UPDATE_NORM,    // completes `norm`, and changes no weight
} UpdateMode;

typedef enum RowSet {
    ROWS_OF_KEYS, // key i's is at places[i]
    ROWS_TOUCHED, // the same, except where touched[i] is 0
    // For L2, those that the step's batch lacked or, in UPDATE_NORM, that the norm lacks. Key i's
    // is at i.
    ROWS_IDLE,
} RowSet;

// Sums each key's gradients, adds L2's, and applies the result to a set of rows.
typedef struct UpdateArgs {
    UpdateMode mode;
    RowSet rows;
    Gradients gradients;
    const int32_t *places;
    int32_t first_place; // rows with a lower place are left out
    const float *touched;
    RowFormat format;
    Vectors store;
    Optimizer optimizer;
    const Rate *rates;
    bool rate_by_table; // else all keys take the first
    float l2;
    uint64_t seed; // of stochastic rounding
    Step *step;
    RowsNorm *norm;        // for UPDATE_WEIGHTS, only with both L2 and clipping
    int32_t first_in_norm; // rows with a lower place count on another rank
} UpdateArgs;

// Stores `norm` in step->squared_norms[NORM_EMBEDDING] or `adds` it there, and clears it for the
// update of `all_rows`.
typedef struct FinishNormArgs {
    RowsNorm *norm;
    const GroupCounts *all_rows;
    Step *step;
    bool adds;
} FinishNormArgs;

#define EMBEDDING_OPS(OP)                 \
    OP(make_keys, MakeKeysArgs)           \
    OP(mark_rare, MarkRareArgs)           \
    OP(group, GroupArgs)                  \
    OP(lookup, LookupArgs)                \
    OP(create, CreateArgs)                \
    OP(count_keys, CountKeysArgs)         \
    OP(rehash, RehashArgs)                \
    OP(assign, AssignArgs)                \
    OP(move_rows, MoveRowsArgs)           \
    OP(init_rows, InitRowsArgs)           \
    OP(bin_uses, BinUsesArgs)             \
    OP(list_stale, ListStaleArgs)         \
    OP(forget_rows, RemovalArgs)          \
    OP(renumber_rows, RemovalArgs)        \
    OP(compose, ComposeArgs)              \
    OP(index_features, IndexFeaturesArgs) \
    OP(count_unseen, CountUnseenArgs)     \
    OP(gather, GatherArgs)                \
    OP(pool, PoolArgs)                    \
    OP(gather_int8, GatherInt8Args)       \
    OP(pool_int8, PoolInt8Args)           \
    OP(sum_chunks, Gradients)             \
    OP(reduce, ReduceArgs)                \
    OP(update, UpdateArgs)                \
    OP(finish_norm, FinishNormArgs)

// The ops that just call name_item(args, i) for each i below a count, and whether the CPU does so
// on several threads.
#define EMBEDDING_ITEM_OPS(OP)                                                                 \
    OP(mark_rare, MarkRareArgs, args->count, true)                                             \
    OP(create, CreateArgs, args->lookup.list.most, false)                                      \
    OP(count_keys, CountKeysArgs, args->count, false)                                          \
    OP(rehash, RehashArgs, args->from.size, false)                                             \
    OP(list_stale, ListStaleArgs, args->count, false)                                          \
    OP(forget_rows, RemovalArgs, args->count, true)                                            \
    OP(renumber_rows, RemovalArgs, args->count, true)                                          \
    OP(compose, ComposeArgs, args->count, true)                                                \
    OP(index_features, IndexFeaturesArgs, (args->singles + args->bags) * args->samples, true)  \
    OP(gather_int8, GatherInt8Args, args->gather.shape.stride / 8L * args->gather.most, true)  \
    OP(pool_int8, PoolInt8Args, args->pool.stride / 8L * args->pool.samples * args->pool.bags, \
       true)                                                                                   \
    OP(finish_norm, FinishNormArgs, 1, false)

struct EmbeddingOps {
    EMBEDDING_OPS(OP_FIELD)
};
