// What the rankings of items and of classes share.
#pragma once

#include "app/ranking/ops/ops.h"
#include "runtime/ranks/comm.h"

// The most queries to rank at a time, so that rank 0 has room for every rank's best.
int best_most_queries(int k, int ranks);

// The items of the next piece, after `done`. Pieces double, so that each brings a query about k
// better items, and not all of its own.
static inline int best_next_piece(int64_t done, int most) {
    return (int)MIN(MAX(done, SIFT_BLOCK), most);
}

// Turns the heap of each query, in host memory, into a list that begins with the best.
void best_sort(Ranked *best, int64_t queries, int k);

// Collective. Each rank has the heaps of its own items, in host memory. On rank 0 they become the
// sorted lists of all.
void best_merge(const Comm *comm, Ranked *best, int queries, int k);

void sort_ids(uint64_t *ids, int64_t count); // ascending
