// The ops that keep each query's best items while the items pass in pieces.
#pragma once

#include "runtime/device/device.h"
#include "runtime/device/features.h"

// An item and its score. Of equal scores, the lower id comes first. A place without an item has a
// score of NaN, so bytes of EMPTY_RANKED make one; a score that is not a number counts as infinite.
typedef struct Ranked {
    uint64_t id;
    double score;
} Ranked;

enum { EMPTY_RANKED = 0xff };

// Divides each vector by its length, or by LEAST_LENGTH if that is more.
typedef struct UnitLengthArgs {
    float *vectors; // [count][stride]
    int count, stride;
} UnitLengthArgs;

// A list of ids for each query. One of more than LONGEST_UNSORTED is in ascending order.
typedef struct IdLists {
    const int64_t *starts; // [queries + 1]; NULL if all lists are empty
    const uint64_t *ids;
} IdLists;

enum { LONGEST_UNSORTED = 256, SIFT_BLOCK = 32 };

// The scores of some queries for a piece of the items. `sift` marks the items that come before the
// last of a query's best, and `keep` then puts them among those.
//
// The bits of a matrix product may depend on its shape. So where the scores are products of
// vectors, they only tell which items come near: `sift` takes those scores anew, in a fixed order.
typedef struct SiftArgs {
    int queries, items;
    float *scores; // [queries][pitch]
    int64_t pitch;
    const uint64_t *ids; // [items], or NULL if they count up from `first_id`
    uint64_t first_id;
    const float *query_vectors, *item_vectors; // each with `stride` values; or NULL
    int stride;
    const float *errors; // with vectors, [queries]: at least what the product may be off by
    IdLists left_out;
    uint32_t *marks; // [queries][sift_blocks(items)]: a bit for each item
    Ranked *best;    // [queries][k], each a heap that begins with its last
    int k;
} SiftArgs;

PORTABLE int64_t sift_blocks(int64_t items) {
    return divide_up(items, SIFT_BLOCK);
}

#define RANKING_OPS(OP)             \
    OP(unit_length, UnitLengthArgs) \
    OP(sift, SiftArgs)              \
    OP(keep, SiftArgs)

typedef struct RankingOps {
    RANKING_OPS(OP_FIELD)
} RankingOps;

extern const RankingOps ranking_cpu_ops, ranking_cuda_ops;
