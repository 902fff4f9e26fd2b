// Takes ids in host memory to their vectors, on one rank, for a caller that waits for them. There
// is no plan: the host lists the keys, which reach the device in one copy for each engine, and only
// a cache has them grouped.
#pragma once

#include "embedding/tables.h"

typedef struct Lookup Lookup;

// For up to `max_samples` at a time. It belongs to the current scope and to `device`. Several may
// share tables without a cache, each on a thread of its own.
Lookup *lookup_create(EmbeddingTables *tables, Device *device, int max_samples);

// Samples that have some columns in common. All arrays are in host memory. The list of a shared
// column has one sample's tokens, which each sample then reads.
typedef struct LookupIds {
    Ids own;
    const bool *shared; // by column, or NULL for none. `own` is not read for these,
    Ids context;        // but this one sample,
    bool same_context;  // or else the vectors of the call before serve again.
} LookupIds;

// Enqueues the work, and sets features[e] for each engine. The call before must have ended.
void lookup_features(Lookup *lookup, Stream *stream, const LookupIds *ids, Features *features);

// After that: a list's vectors, as one column with a row for each token.
Features lookup_tokens(const Lookup *lookup, int list);

// Once that work is done: adds its ids to the counts of each column.
void lookup_count_unseen(const Lookup *lookup, UnseenCount *counts);

// Copies the embeddings that a column reads for these ids to out[count][dim], in host memory.
void lookup_embeddings(Lookup *lookup, Stream *stream, int column, const uint64_t *ids,
                       int64_t count, float *out);
