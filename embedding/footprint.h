// What the engines would take on one rank, without making it.
#pragma once

#include "embedding/embedding.h"

// One rank's share of an engine's work.
typedef struct EmbeddingLoad {
    int64_t rows;     // that it holds at the end
    int64_t ids;      // in its part of a batch
    int64_t distinct; // keys among those
} EmbeddingLoad;

typedef struct EmbeddingFootprint {
    int64_t device_rows, index, buffers; // bytes on the device: rows or the cache, and the rest
    int64_t pinned;                      // bytes of host memory that the device reaches
    int64_t host_rows, disk_rows;        // bytes behind the cache
    int64_t exchanged;                   // bytes that it sends to other ranks in a step
} EmbeddingFootprint;

// `loads` has one for each engine.
EmbeddingFootprint embedding_footprint(const EmbeddingSpec *spec, const EmbeddingLoad *loads,
                                       int ranks);
