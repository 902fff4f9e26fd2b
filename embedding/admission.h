// What min_count knows of the ids that have no row. The index has those that it admitted. The
// counts of the others wait in host memory for a later run, which adds its own to them.
#pragma once

#include "embedding/tables.h"
#include "runtime/ranks/comm.h"

typedef enum IdStanding {
    IDS_ADMITTED, // that training has not met yet
    IDS_EVICTED,  // which stay admitted in this run
    IDS_COUNTED,  // below min_count
} IdStanding;

// Collective. Ends a pass in EMBEDDING_COUNT mode: only keys met min_count times or more, in it and
// in earlier runs, will get rows.
void admission_decide(EmbeddingTables *tables, const Comm *comm);

// The most counts that a table with so many rows keeps, over all ranks.
double admission_most_counts(const TableSpec *table, double rows);

// `visit` gets this rank's ids of one engine and standing in chunks without weights, and counted
// ones with their counts, and with their ages at `step`.
void admission_export(EmbeddingTables *tables, int engine, IdStanding standing, int64_t step,
                      void (*visit)(void *, const RowChunk *), void *context);

// Takes such a chunk back, in place of the counting pass.
void admission_restore(EmbeddingTables *tables, IdStanding standing, const RowChunk *chunk);

// Takes an earlier run's, before that pass. Ids without `counts` were admitted there.
void admission_inherit(EmbeddingTables *tables, const RowChunk *chunk);
