// What the parts of a Lookup share: its buffers, its list of keys, and the reading of their rows.
#pragma once

#include "embedding/engine.h"
#include "embedding/lookup.h"

// What the host prepares for an engine. It lies in one block, as its copy on the device does.
typedef struct KeyBlock {
    int32_t *single_count, *cell_count;
    int32_t *index;   // [samples][lead + columns]: which vector
    int32_t *offsets; // [bags + 1], among the bags' keys
    float *scales;    // [bags]
    Key *keys;
    size_t bytes;
} KeyBlock;

typedef struct ColumnKeys {
    int first, end, cells;
} ColumnKeys;

typedef struct LookupEngine {
    const EngineSpec *own;
    Store *store;
    Buffer host_block, block;
    Buffer host_places, places; // [keys]: of their rows
    Counters *missed;
    Vectors vectors; // the singles', and from `first_bag` on the bags'
    Vectors led;     // where the network wants a lead: all of them, sample by sample
    int first_bag;
    // Only with a cache:
    KeyPlan plan;
    Buffer work;
    GroupCounts *grouped; // pinned
    // The latest call:
    KeyBlock host, device;
    int key_count, single_count, bag_count;
    int kept_singles, kept_bags; // vectors that the call before has left
    ColumnKeys *columns;
    int32_t *steps; // [lead + columns]: of the index, from a sample to the next
} LookupEngine;

typedef struct LookupList {
    Buffer host_index, index; // the number of its keys, and then for each token which vector
    Buffer vectors;           // by key
} LookupList;

struct Lookup {
    EmbeddingTables *tables;
    Device *device;
    int max_samples;
    LookupEngine *engines;
    KeyList *lists;     // by engine
    LookupList *tokens; // by the model's lists
    Buffer embeddings;
};

// Make room for a call.
void lookup_fit_keys(Device *device, LookupEngine *engine, int samples, int64_t keys);
void lookup_fit_list(const Lookup *lookup, const EngineSpec *own, LookupList *list, int64_t keys,
                     int64_t tokens);

// Each makes an engine's list anew, on the host: of all columns of some samples, or of ids of one.
void lookup_list_samples(const Lookup *lookup, Stream *stream, LookupEngine *engine,
                         const LookupIds *ids);
void lookup_list_ids(const Lookup *lookup, LookupEngine *engine, int column, const uint64_t *ids,
                     int count);
