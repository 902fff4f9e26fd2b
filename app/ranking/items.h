// Ranks all rows of a sharded table by their cosine with a query. The rows stay on their ranks, and
// pass through buffers of a bounded size. The result is exact, and has the same bits on any device,
// store and number of ranks, and in any order of the rows.
#pragma once

#include "app/platform/platform.h"
#include "app/ranking/best.h"

// In host memory, and the same on all ranks.
typedef struct Queries {
    int count;             // from 1 to best_most_queries
    const float *vectors;  // [count][the table's width], of length 1 or 0
    const int64_t *starts; // [count + 1]: each one's part of `left_out`
    uint64_t *left_out;    // ids after the table's modulus, whose order in a part may change
} Queries;

// Collective, with no batch in training. On rank 0 it fills best[count][k], each list best first.
void rank_items(const Platform *platform, Stream *stream, EmbeddingTables *tables, int table,
                const Queries *queries, int k, Ranked *best);
