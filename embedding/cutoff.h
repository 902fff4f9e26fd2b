// Finds where to cut values that are spread over the ranks, from histograms alone. So the cut
// depends neither on where the values lie nor on their order.
#pragma once

#include "embedding/ops/types.h"
#include "runtime/ranks/comm.h"

// Fills counts[BIN_COUNT] with this rank's values in each bin.
typedef void (*Histogram)(void *context, Bins bins, int64_t *counts);

// Collective. Of more than `*drop` values, none above `highest`, that many are to go, lowest first.
// Returns a bound below which all go, and leaves in `*drop` how many must go that equal it.
uint64_t cutoff_find(const Comm *comm, uint64_t highest, int64_t *drop, Histogram histogram,
                     void *context);
