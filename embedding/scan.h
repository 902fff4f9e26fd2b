// Takes all of this rank's rows of a table to the device, a piece at a time and in no fixed order,
// whatever its store. The row of rare ids is not among them. It changes no row, and none may change
// meanwhile.
#pragma once

#include "embedding/tables.h"

typedef struct RowScan RowScan;

// No fewer than a scan gives.
int64_t scan_most_rows(EmbeddingTables *tables, int table);

// For pieces of up to `most` rows. It belongs to the current scope and to `device`.
RowScan *scan_open(EmbeddingTables *tables, Device *device, int table, int most);

// Enqueues the copying of up to `count` rows to ids[count] and vectors[count][features_stride], in
// device memory, and returns their number: 0 at the end. It waits for the piece before.
int scan_next(RowScan *scan, Stream *stream, int count, uint64_t *ids, float *vectors);
