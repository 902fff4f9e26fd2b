// The engine's state, for its own files.
#pragma once

#include "embedding/embedding.h"

// A list of keys, its plan, and where its rows are. All arrays lie in `buffer`.
typedef struct KeyPlan {
    Buffer buffer;
    int count;
    Key *keys;
    Plan plan;
    int32_t *sources;           // [count]
    int32_t *rows, *places;     // [distinct]
    int32_t *place_of_position; // [count]
} KeyPlan;

typedef struct Slot {
    Ids ids;
    EmbeddingMode mode;
    KeyPlan batch;    // this rank's ids
    KeyPlan received; // while exchanging: the keys that the ranks ask this one for
    int32_t *index;   // Features.index, where there are bags
    float *scales;
    PlanCounts *all_rows;         // for L2's sweep: the rows that exist once this batch is routed
    PlanCounts *counts;           // pinned: the batch's
    int64_t *asked_of, *asked_by; // [ranks]: keys to and from each rank; the first is pinned
    Event *planned;
    Replay plan; // of a training batch like `replayed`
    Ids replayed;
} Slot;

// While exchanging, every rank has the rare rows, and their gradients are summed over the ranks.
typedef struct RareSums {
    KeyPlan tables; // a plan with one position for each
    float *sums;    // [tables][stride], then whether each was touched
} RareSums;

struct Embedding {
    Comm *comm;
    Device *device;
    const EmbeddingOps *ops;
    EmbeddingSpec spec;
    int columns, stride;
    const EmbeddingTables *tables;
    Store *store;
    Counters *missed; // for look-ups that leave the store as it is
    Slot slots[PIPELINE_SLOTS];
    Buffer work, vectors, partials;
    Buffer wire_asked, wire_owned; // vectors of the exchange type: of this batch, and of `received`
    Buffer wide;                   // fp32 gradients on either side of an int8 exchange
    void *gradient;
    int64_t *peer_counts, *unseen;
    RareSums rare;
    ExactSum *norm;
};

size_t key_plan_bytes(int count);

// Makes room for `count` keys.
void key_plan_fit(Embedding *embedding, KeyPlan *key_plan, int count);

// Bytes of one vector of a type.
int engine_pitch(const VectorShape *shape, Type type);

// The keys whose rows this rank holds.
static inline KeyPlan *slot_owned(const Embedding *embedding, Slot *slot) {
    return embedding->comm->exchanging ? &slot->received : &slot->batch;
}

// Features.vectors holds the bags' vectors, and from this number on the keys'.
static inline int first_key_vector(const Embedding *embedding) {
    return embedding->spec.max_rows * embedding->spec.bags;
}

Vectors engine_vectors(const Embedding *embedding, void *base, Type type);

// The op `gather`, with the shape filled in.
void engine_gather(Embedding *embedding, Stream *stream, GatherArgs args);
