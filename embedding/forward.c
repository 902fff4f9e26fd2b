// From rows to a batch's features. On one rank, singles and tokens are copied out once for each key
// and bags pool straight from the rows. On several, the owners send each distinct row where it is
// needed.
#include "embedding/engine.h"

void engine_convert(Engine *engine, Stream *stream, Vectors from, Vectors to, const int32_t *count,
                    int most) {
    engine->ops->gather(stream, &(GatherArgs){.from = from,
                                              .to = to,
                                              .count = count,
                                              .most = most,
                                              .shape = engine->store->format.shape});
}

static Vectors bag_vectors(const Engine *engine) {
    return engine_vectors(engine, engine->vectors.memory, engine->spec.feature_type);
}

static Vectors key_vectors(const Engine *engine) {
    Vectors vectors = bag_vectors(engine);
    vectors.base = vector_at(vectors, first_key_vector(engine));
    return vectors;
}

// Where the rows that this rank asked for arrive.
static Vectors arriving(const Engine *engine) {
    return engine->spec.exchange_type == engine->spec.feature_type
               ? key_vectors(engine)
               : wire_vectors(engine, &engine->wire_asked);
}

Features engine_features(const Engine *engine, int slot_number) {
    const Slot *slot = &engine->slots[slot_number];
    return (Features){.vectors = engine->vectors.memory,
                      .index = engine->spec.bags ? slot->index : slot->batch.groups.inverse,
                      .gradient = engine->gradient};
}

void engine_gather(Engine *engine, Stream *stream, int slot) {
    const KeyPlan *owned = slot_owned(engine, &engine->slots[slot]);
    if (engine->comm->exchanging) {
        store_gather(engine->store, stream,
                     (GatherArgs){.to = wire_vectors(engine, &engine->wire_owned),
                                  .index = owned->place_of_position,
                                  .count = &owned->groups.counts->positions,
                                  .most = owned->groups.capacity});
    } else if (engine->spec.singles || engine->spec.list_count) {
        int most = engine->spec.list_count ? owned->groups.capacity
                                           : engine->spec.max_samples * engine->spec.singles;
        store_gather(engine->store, stream,
                     (GatherArgs){.to = key_vectors(engine),
                                  .index = owned->places,
                                  .count = &owned->groups.counts->leading,
                                  .most = most});
    }
}

void engine_exchange_rows(Engine *engine, Stream *stream, int slot_number) {
    const Slot *slot = &engine->slots[slot_number];
    if (engine->comm->exchanging) {
        Vectors to = arriving(engine);
        collective_all_to_all_v(engine->comm, stream, engine->wire_owned.memory, slot->asked_by,
                                to.base, slot->asked_of, (size_t)to.pitch);
    }
}

void engine_pool(Engine *engine, Stream *stream, int slot_number) {
    const EmbeddingSpec *spec = &engine->spec;
    const Slot *slot = &engine->slots[slot_number];
    const KeyGroups *groups = &slot->batch.groups;
    bool exchanging = engine->comm->exchanging;
    if (exchanging && spec->exchange_type != spec->feature_type) {
        engine_convert(engine, stream, arriving(engine), key_vectors(engine),
                       &groups->counts->distinct, groups->capacity);
    }
    if (!spec->bags) {
        return;
    }
    const int32_t *index = exchanging ? groups->inverse : slot->batch.place_of_position;
    PoolArgs args = {.to = bag_vectors(engine),
                     .index = index + (ptrdiff_t)slot->ids.samples * spec->singles,
                     .offsets = slot->ids.bag_offsets,
                     .scales = slot->scales,
                     .samples = slot->ids.samples,
                     .singles = spec->singles,
                     .lead = spec->lead,
                     .bags = spec->bags,
                     .stride = engine->stride};
    if (exchanging) {
        args.from = key_vectors(engine);
        engine->ops->pool(stream, &args);
    } else {
        store_pool(engine->store, stream, args);
    }
}
