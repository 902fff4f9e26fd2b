// Finds where to cut values that are spread over the ranks, from histograms alone. So the cut
// depends neither on where the values lie nor on their order.
#pragma once

#include "embedding/ops/types.h"
#include "runtime/ranks/comm.h"

// Of a table's more than `drop` values, that many are to go, lowest first. Afterwards all below
// bins.low go, and `drop` is how many must go that equal it.
typedef struct CutoffSearch {
    int table;
    int64_t drop;
    Bins bins;
} CutoffSearch;

// For values up to `highest`.
CutoffSearch cutoff_search(int table, int64_t drop, uint64_t highest);

// Fills counts[count][BIN_COUNT] with this rank's values in the bins of each search.
typedef void (*Histograms)(void *context, CutoffSearch *const *searches, int count,
                           int64_t *counts);

// Collective. Up to MOST_BINNED searches share each pass over the values.
void cutoffs_find(const Comm *comm, CutoffSearch *searches, int count, Histograms histograms,
                  void *context);
