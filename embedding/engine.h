// An engine does for the tables of one store what embedding.h says of all.
#pragma once

#include "embedding/embedding.h"

// A list of keys, grouped, and where their rows are. All arrays lie in `buffer`.
typedef struct KeyPlan {
    Buffer buffer;
    int count;
    Key *keys;
    KeyGroups groups;
    int32_t *sources;           // [count]
    int32_t *rows, *places;     // [distinct]
    int32_t *place_of_position; // [count]
} KeyPlan;

typedef struct Slot {
    Ids ids; // with the offsets of the engine's own bags
    IdSubset subset;
    int32_t *bag_places[2]; // by MemoryKind, if it lacks some bags: those offsets, then the starts
    EmbeddingMode mode;
    KeyPlan batch;        // this rank's ids
    KeyPlan received;     // while exchanging: the keys that the ranks ask this one for
    int32_t *index;       // Features.index, where there are bags and no lead
    int32_t *token_index; // the same of each list, at its capacity
    float *scales;
    GroupCounts *all_rows;        // for L2's sweep: the rows that exist once this batch is routed
    GroupCounts *counts;          // pinned: the batch's
    int64_t *asked_of, *asked_by; // [ranks]: keys to and from each rank; the first is pinned
    Event *planned;
    Replay replay; // the plan of a training batch like `replayed`
    Ids replayed;
} Slot;

typedef struct Engine {
    Comm *comm;
    Device *device;
    const EmbeddingOps *ops;
    const EngineSpec *own;
    EmbeddingSpec spec;                           // own->spec
    int columns, stride;                          // the former without the lists
    const int32_t *column_table, *column_numbers; // on the device
    Store *store;
    Counters *missed; // for look-ups that must not write the store's own
    Slot slots[PIPELINE_SLOTS];
    Buffer work, vectors, partials;
    Buffer wire_asked, wire_owned; // vectors of the exchange type: of this batch, and of `received`
    Buffer wide;                   // fp32 gradients on either side of an int8 exchange
    void *gradient;
    int64_t *peer_counts, *unseen;
    // While exchanging, every rank has the rare rows, and their gradients are summed over the
    // ranks.
    KeyPlan rare_plan;               // with one position for each table
    float *rare_sums, *rare_touched; // [tables][stride], and right after it [tables]
    RowsNorm *norm;
    const Rate *rates; // as UpdateArgs has them, or NULL for step->embedding
    bool rate_by_table;
} Engine;

// What the sizes of the buffers depend on.
typedef struct BatchSize {
    int capacity;           // of its plan
    int64_t asked, leading; // its distinct keys, and those of them that are gathered
    int64_t owned;          // the keys that the ranks ask this one for
} BatchSize;

// The size of each of an engine's large buffers. Those of a Slot's arrays are for one slot.
typedef struct EngineBytes {
    size_t gradient, index, token_index, scales, bag_places; // for any batch
    size_t work, partials;                                   // by the batch's capacity
    size_t vectors, wire_asked, wire_owned, wide;
} EngineBytes;

EngineBytes engine_bytes(const EngineSpec *own, bool exchanging, BatchSize batch);
size_t key_plan_bytes(int capacity);

static inline size_t rare_sums_count(const EngineSpec *own) {
    return (size_t)own->spec.table_count * (size_t)(features_stride(own->row->width) + 1);
}

// Makes room for `count` keys.
void key_plan_fit(Device *device, const Store *store, KeyPlan *plan, int count);

// Bytes of one vector of a type.
static inline int engine_pitch(const EngineSpec *own, Type type) {
    int scales = type == TYPE_I8 ? 4 * own->row->part_count : 0;
    return (int)round_up(features_stride(own->row->width) * (int)type_size(type) + scales, 16);
}

static inline Vectors engine_vectors(const Engine *engine, void *base, Type type) {
    return (Vectors){.base = base, .pitch = engine_pitch(engine->own, type), .type = type};
}

static inline Vectors wire_vectors(const Engine *engine, const Buffer *wire) {
    return engine_vectors(engine, wire->memory, engine->spec.exchange_type);
}

// The keys whose rows this rank holds.
static inline KeyPlan *slot_owned(const Engine *engine, Slot *slot) {
    return engine->comm->exchanging ? &slot->received : &slot->batch;
}

// Features.vectors holds the bags' vectors, and from this number on the keys'.
static inline int first_key_vector(const Engine *engine) {
    return engine->spec.max_samples * (engine->spec.lead + engine->spec.bags);
}

// The gradient has the vectors of the samples, and from this number on those of the tokens.
static inline int first_token_source(const EmbeddingSpec *spec) {
    return spec->max_samples * (spec->singles + spec->lead + spec->bags);
}

// Converts `*count` vectors, at most `most`, to another type.
void engine_convert(Engine *engine, Stream *stream, Vectors from, Vectors to, const int32_t *count,
                    int most);

Engine *engine_create(const EngineSpec *own, Store *store, Comm *comm, Device *device);

void engine_plan(Engine *engine, Stream *stream, int slot, const Ids *all, EmbeddingMode mode);
int engine_distinct_keys(Engine *engine, int slot);
void engine_exchange_keys(Engine *engine, Stream *stream, int slot);

// A route begins with the keys whose rows this rank holds, and ends once those have their places.
KeyList engine_begin_route(Engine *engine, int slot);
void engine_end_route(Engine *engine, Stream *stream, int slot);

Features engine_features(const Engine *engine, int slot);
Features engine_tokens(const Engine *engine, int slot, int list); // by its number in the model
void engine_gather(Engine *engine, Stream *stream, int slot);
void engine_exchange_rows(Engine *engine, Stream *stream, int slot);
void engine_pool(Engine *engine, Stream *stream, int slot);
void engine_reduce(Engine *engine, Stream *stream, int slot);
void engine_exchange_gradients(Engine *engine, Stream *stream, int slot);
void engine_gradient_norm(Engine *engine, Stream *stream, int slot, Step *step, bool adds);
void engine_update(Engine *engine, Stream *stream, int slot, Step *step);

// Adds to the entries of its own columns, for this rank.
void engine_take_unseen(Engine *engine, int64_t *ids, int64_t *unseen);

// Fills Features.index for the slot's first `samples`.
void engine_index_features(Engine *engine, Stream *stream, const Slot *slot, int samples);

// The lists' part of a plan. Their keys follow those of the singles and the bags.
int64_t lists_count_ids(const Engine *engine, const Ids *ids);
void lists_make_keys(Engine *engine, Stream *stream, const Slot *slot);
void lists_index_tokens(Engine *engine, Stream *stream, const Slot *slot);
void lists_count_unseen(Engine *engine, Stream *stream, const Slot *slot);
