// Where a stream of rows goes, and the copying of rows that can be read at any position.
#pragma once

#include "data/dataset/dataset.h"
#include "data/write/writer.h"

// A data file or a function. Either gets the rows in order, from one thread at a time.
typedef struct RowSink {
    Writer *writer;
    void (*take)(void *context, const Rows *rows);
    void *context;
} RowSink;

// The part of sink_put that may run on any thread and in any order.
void sink_prepare(const RowSink *sink, const Rows *rows, const Schema *schema, Packet *packet);
void sink_put(const RowSink *sink, const Rows *rows, const Packet *packet);

typedef struct RowSupply {
    const char *name; // for the progress line
    const Schema *schema;
    int64_t rows;
    double row_bytes;
    // Replaces the content of `rows`. Several threads call it at once.
    void (*read)(void *context, int64_t first, int64_t count, Rows *rows);
    void *context;
} RowSupply;

// The pieces that the sink gets do not depend on the number of threads.
void sink_fill(const RowSink *sink, const RowSupply *supply, int threads);
void sink_fill_from_dataset(const RowSink *sink, Dataset *dataset, int threads);
