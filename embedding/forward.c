// From rows to a batch's features. On one rank, singles are copied out once for each key and bags
// pool straight from the rows. On several, the owners send each distinct row to who asked for it.
#include "embedding/engine.h"

Vectors engine_vectors(const Embedding *embedding, void *base, Type type) {
    return (Vectors){
        .base = base, .pitch = engine_pitch(&embedding->store->format.shape, type), .type = type};
}

void engine_gather(Embedding *embedding, Stream *stream, GatherArgs args) {
    args.shape = embedding->store->format.shape;
    embedding->ops->gather(stream, &args);
}

static Vectors bag_vectors(const Embedding *embedding) {
    return engine_vectors(embedding, embedding->vectors.memory, embedding->spec.feature_type);
}

static Vectors key_vectors(const Embedding *embedding) {
    Vectors vectors = bag_vectors(embedding);
    vectors.base = vector_at(vectors, first_key_vector(embedding));
    return vectors;
}

// Where the rows that this rank asked for arrive.
static Vectors arriving(const Embedding *embedding) {
    Type type = embedding->spec.exchange_type;
    return type == embedding->spec.feature_type
               ? key_vectors(embedding)
               : engine_vectors(embedding, embedding->wire_asked.memory, type);
}

Features embedding_features(const Embedding *embedding, int slot_number) {
    const Slot *slot = &embedding->slots[slot_number];
    return (Features){.vectors = embedding->vectors.memory,
                      .index = embedding->spec.bags ? slot->index : slot->batch.plan.inverse,
                      .gradient = embedding->gradient};
}

void embedding_gather(Embedding *embedding, Stream *stream, int slot) {
    const KeyPlan *owned = slot_owned(embedding, &embedding->slots[slot]);
    Vectors rows = store_vectors(embedding->store);
    if (embedding->comm->exchanging) {
        Vectors wire =
            engine_vectors(embedding, embedding->wire_owned.memory, embedding->spec.exchange_type);
        engine_gather(embedding, stream,
                      (GatherArgs){.from = rows,
                                   .to = wire,
                                   .index = owned->place_of_position,
                                   .count = &owned->plan.counts->positions,
                                   .most = owned->plan.capacity});
    } else if (embedding->spec.singles) {
        engine_gather(embedding, stream,
                      (GatherArgs){.from = rows,
                                   .to = key_vectors(embedding),
                                   .index = owned->places,
                                   .count = &owned->plan.counts->leading,
                                   .most = embedding->spec.max_rows * embedding->spec.singles});
    }
}

void embedding_exchange_rows(Embedding *embedding, Stream *stream, int slot_number) {
    const Slot *slot = &embedding->slots[slot_number];
    if (embedding->comm->exchanging) {
        Vectors to = arriving(embedding);
        collective_all_to_all_v(embedding->comm, stream, embedding->wire_owned.memory,
                                slot->asked_by, to.base, slot->asked_of, (size_t)to.pitch);
    }
}

void embedding_pool(Embedding *embedding, Stream *stream, int slot_number) {
    const EmbeddingSpec *spec = &embedding->spec;
    const Slot *slot = &embedding->slots[slot_number];
    const Plan *plan = &slot->batch.plan;
    bool exchanging = embedding->comm->exchanging;
    if (exchanging && spec->exchange_type != spec->feature_type) {
        engine_gather(embedding, stream,
                      (GatherArgs){.from = arriving(embedding),
                                   .to = key_vectors(embedding),
                                   .index = NULL,
                                   .count = &plan->counts->distinct,
                                   .most = plan->capacity});
    }
    if (spec->bags) {
        const int32_t *index = exchanging ? plan->inverse : slot->batch.place_of_position;
        embedding->ops->pool(stream,
                             &(PoolArgs){.from = exchanging ? key_vectors(embedding)
                                                            : store_vectors(embedding->store),
                                         .to = bag_vectors(embedding),
                                         .index = index + (ptrdiff_t)slot->ids.rows * spec->singles,
                                         .offsets = slot->ids.bag_offsets,
                                         .scales = slot->scales,
                                         .rows = slot->ids.rows,
                                         .singles = spec->singles,
                                         .bags = spec->bags,
                                         .stride = embedding->stride});
    }
}
