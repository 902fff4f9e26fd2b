// A shuffle of a whole data set, through the disk, in bounded memory.
#pragma once

#include "data/write/sink.h"

enum { SHUFFLE_BYTES = 96 << 20 };

typedef struct ShuffleSpec {
    uint64_t seed;
    const char *scratch; // the path of a temporary file, as large as the result
    size_t bytes;        // of rows to hold in memory; the order depends on it
    int threads;
} ShuffleSpec;

void shuffle_dataset(Dataset *dataset, const RowSink *sink, const ShuffleSpec *spec);
