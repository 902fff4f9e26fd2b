// From rows to a batch's features. On one rank, singles are copied out once for each key and bags
// pool straight from the rows. On several, the owners send each distinct row where it is needed.
#include "embedding/engine.h"

void engine_convert(Embedding *embedding, Stream *stream, Vectors from, Vectors to,
                    const int32_t *count, int most) {
    embedding->ops->gather(stream, &(GatherArgs){.from = from,
                                                 .to = to,
                                                 .count = count,
                                                 .most = most,
                                                 .shape = embedding->store->format.shape});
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
    return embedding->spec.exchange_type == embedding->spec.feature_type
               ? key_vectors(embedding)
               : wire_vectors(embedding, &embedding->wire_asked);
}

Features embedding_features(const Embedding *embedding, int slot_number) {
    const Slot *slot = &embedding->slots[slot_number];
    return (Features){.vectors = embedding->vectors.memory,
                      .index = embedding->spec.bags ? slot->index : slot->batch.groups.inverse,
                      .gradient = embedding->gradient};
}

void embedding_gather(Embedding *embedding, Stream *stream, int slot) {
    const KeyPlan *owned = slot_owned(embedding, &embedding->slots[slot]);
    GatherArgs args = {.from = store_vectors(embedding->store),
                       .shape = embedding->store->format.shape};
    if (embedding->comm->exchanging) {
        args.to = wire_vectors(embedding, &embedding->wire_owned);
        args.index = owned->place_of_position;
        args.count = &owned->groups.counts->positions;
        args.most = owned->groups.capacity;
        embedding->ops->gather(stream, &args);
    } else if (embedding->spec.singles) {
        args.to = key_vectors(embedding);
        args.index = owned->places;
        args.count = &owned->groups.counts->leading;
        args.most = embedding->spec.max_samples * embedding->spec.singles;
        embedding->ops->gather(stream, &args);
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
    const KeyGroups *groups = &slot->batch.groups;
    bool exchanging = embedding->comm->exchanging;
    if (exchanging && spec->exchange_type != spec->feature_type) {
        engine_convert(embedding, stream, arriving(embedding), key_vectors(embedding),
                       &groups->counts->distinct, groups->capacity);
    }
    if (spec->bags) {
        const int32_t *index = exchanging ? groups->inverse : slot->batch.place_of_position;
        embedding->ops->pool(
            stream, &(PoolArgs){.from = exchanging ? key_vectors(embedding)
                                                   : store_vectors(embedding->store),
                                .to = bag_vectors(embedding),
                                .index = index + (ptrdiff_t)slot->ids.samples * spec->singles,
                                .offsets = slot->ids.bag_offsets,
                                .scales = slot->scales,
                                .samples = slot->ids.samples,
                                .singles = spec->singles,
                                .lead = spec->lead,
                                .bags = spec->bags,
                                .stride = embedding->stride});
    }
}
