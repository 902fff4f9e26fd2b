// The engine's state, for its own files.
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
    Ids ids;
    EmbeddingMode mode;
    KeyPlan batch;    // this rank's ids
    KeyPlan received; // while exchanging: the keys that the ranks ask this one for
    int32_t *index;   // Features.index, where there are bags and no lead
    float *scales;
    GroupCounts *all_rows;        // for L2's sweep: the rows that exist once this batch is routed
    GroupCounts *counts;          // pinned: the batch's
    int64_t *asked_of, *asked_by; // [ranks]: keys to and from each rank; the first is pinned
    Event *planned;
    Replay replay; // the plan of a training batch like `replayed`
    Ids replayed;
} Slot;

struct Embedding {
    Comm *comm;
    Device *device;
    const EmbeddingOps *ops;
    EmbeddingSpec spec;
    int columns, stride;
    const int32_t *column_table;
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
};

// What the sizes of the buffers depend on.
typedef struct BatchSize {
    int capacity;           // of its plan
    int64_t asked, leading; // its distinct keys, and those of them that singles have
    int64_t owned;          // the keys that the ranks ask this one for
} BatchSize;

// The size of each of an engine's large buffers. That of `index` and `scales` is for one slot.
typedef struct EngineBytes {
    size_t gradient, index, scales; // for any batch
    size_t work, partials;          // by the batch's capacity
    size_t vectors, wire_asked, wire_owned, wide;
} EngineBytes;

EngineBytes engine_bytes(const EmbeddingSpec *spec, bool exchanging, BatchSize batch);
size_t key_plan_bytes(int capacity);

static inline size_t rare_sums_count(const EmbeddingSpec *spec) {
    return (size_t)spec->table_count * (size_t)(features_stride(spec->dim) + 1);
}

// Makes room for `count` keys.
void key_plan_fit(Embedding *embedding, KeyPlan *plan, int count);

// Bytes of one vector of a type.
static inline int engine_pitch(const EmbeddingSpec *spec, Type type) {
    int scales = type == TYPE_I8 ? 4 * spec->part_count : 0;
    return (int)round_up(features_stride(spec->dim) * (int)type_size(type) + scales, 16);
}

static inline Vectors engine_vectors(const Embedding *embedding, void *base, Type type) {
    return (Vectors){.base = base, .pitch = engine_pitch(&embedding->spec, type), .type = type};
}

static inline Vectors wire_vectors(const Embedding *embedding, const Buffer *wire) {
    return engine_vectors(embedding, wire->memory, embedding->spec.exchange_type);
}

// The keys whose rows this rank holds.
static inline KeyPlan *slot_owned(const Embedding *embedding, Slot *slot) {
    return embedding->comm->exchanging ? &slot->received : &slot->batch;
}

// Features.vectors holds the bags' vectors, and from this number on the keys'.
static inline int first_key_vector(const Embedding *embedding) {
    return embedding->spec.max_samples * (embedding->spec.lead + embedding->spec.bags);
}

// Converts `*count` vectors, at most `most`, to another type.
void engine_convert(Embedding *embedding, Stream *stream, Vectors from, Vectors to,
                    const int32_t *count, int most);
