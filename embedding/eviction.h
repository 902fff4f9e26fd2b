// Keeps the tables within their `evict_after` and `max_rows`. Rows go in order of their last step
// and then of a hash of their id, counted over all ranks, so the data alone decides which.
//
// A row that has expired may linger until the next sweep, but a batch that meets it starts it
// afresh. So no result depends on when the sweeps come.
#pragma once

#include "embedding/tables.h"
#include "runtime/ranks/comm.h"

typedef struct Eviction Eviction;

// The most steps that a table's expired rows linger.
int64_t eviction_sweep_steps(const EmbeddingSpec *spec, const TableSpec *table);

// NULL if no table has a limit. It belongs to the current scope and to the tables' device.
Eviction *eviction_create(EmbeddingTables *tables, const Comm *comm);

// Collective, after a step's batch has been enqueued and before the next is routed. It waits for
// the device only if rows may have to go. Returns the totals over all ranks.
RowTotals eviction_follow_step(Eviction *eviction, int64_t step);

// The same, after which no expired row lingers. Step 0 is the start of a run, where a table is cut
// to its max_rows and no further.
void eviction_settle(Eviction *eviction, int64_t step);

// Whether max_rows has taken a row that was last used in `step` or later.
bool eviction_reached(const Eviction *eviction, int table, int64_t step);
