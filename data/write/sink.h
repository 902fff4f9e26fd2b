// Where a stream of rows goes, and the copying of rows that can be read at any position.
#pragma once

#include "data/dataset/dataset.h"

// Rows in the form that a data file stores. {0} is empty.
typedef struct PackedRows {
    uint32_t *checksums, *narrow; // `narrow` holds the sparse ids, if `fits`
    bool fits;
} PackedRows;

// Takes rows in order, from one thread at a time.
typedef void (*TakeRows)(void *context, const Rows *rows, const PackedRows *packed);

typedef struct RowSink {
    void *context;
    Scope *scope;                                // in which `take` runs
    void (*expect)(void *context, int64_t rows); // about how many will come
    // The work that comes before `take`, and may run on any thread and in any order.
    void (*pack)(void *context, const Rows *rows, PackedRows *packed);
    TakeRows take;
} RowSink;

// A sink that packs nothing, and calls `take` in the current scope.
RowSink sink_of(TakeRows take, void *context);

void sink_put(const RowSink *sink, const Rows *rows, const PackedRows *packed);

typedef struct RowSupply {
    const char *progress; // the start of the progress line; NULL shows none
    int64_t rows, piece_rows;
    // Replaces the content of `rows`. Several threads call it at once.
    void (*read)(void *context, int64_t first, int64_t count, Rows *rows);
    void *context;
} RowSupply;

// The number of rows of this size that make a good piece.
int64_t sink_piece_rows(double row_bytes);

// The pieces that the sink gets do not depend on the number of threads.
void sink_fill(const RowSink *sink, const RowSupply *supply, int threads);
void sink_fill_from_dataset(const RowSink *sink, Dataset *dataset, int threads);
