// From the features' gradient to the rows. On one rank, one pass sums each key's gradients and
// updates its row. On several, each rank first sums its own and sends them to the owners.
#include "embedding/engine.h"

static Gradients batch_gradients(const Embedding *embedding, const Slot *slot) {
    return (Gradients){
        .plan = slot->batch.plan,
        .from = engine_vectors(embedding, embedding->gradient, embedding->spec.feature_type),
        .scales = slot->scales,
        .partials = embedding->partials.memory,
        .stride = embedding->stride};
}

static Vectors wire(const Embedding *embedding, const Buffer *buffer) {
    return engine_vectors(embedding, buffer->memory, embedding->spec.exchange_type);
}

// The same vectors in a type that can be summed.
static Vectors summable(const Embedding *embedding, const Buffer *buffer) {
    return embedding->spec.exchange_type == TYPE_I8
               ? engine_vectors(embedding, embedding->wide.memory, TYPE_F32)
               : wire(embedding, buffer);
}

static Gradients owned_gradients(const Embedding *embedding, const Slot *slot) {
    if (!embedding->comm->exchanging) {
        return batch_gradients(embedding, slot);
    }
    return (Gradients){.plan = slot->received.plan,
                       .from = summable(embedding, &embedding->wire_owned),
                       .scales = NULL,
                       .partials = embedding->partials.memory,
                       .stride = embedding->stride};
}

static float *rare_touched(const Embedding *embedding) {
    return embedding->rare.sums + (ptrdiff_t)embedding->store->rare_rows * embedding->stride;
}

void embedding_reduce(Embedding *embedding, Stream *stream, int slot) {
    Gradients gradients = batch_gradients(embedding, &embedding->slots[slot]);
    embedding->ops->sum_chunks(stream, &gradients);
    if (!embedding->comm->exchanging) {
        return;
    }
    Vectors sums = summable(embedding, &embedding->wire_asked);
    embedding->ops->reduce(stream, &(ReduceArgs){.gradients = gradients, .to = sums});
    if (embedding->spec.exchange_type == TYPE_I8) {
        engine_gather(embedding, stream,
                      (GatherArgs){.from = sums,
                                   .to = wire(embedding, &embedding->wire_asked),
                                   .index = NULL,
                                   .count = &gradients.plan.counts->distinct,
                                   .most = gradients.plan.capacity});
    }
}

void embedding_exchange_gradients(Embedding *embedding, Stream *stream, int slot_number) {
    const Slot *slot = &embedding->slots[slot_number];
    Comm *comm = embedding->comm;
    if (!comm->exchanging) {
        return;
    }
    Gradients owned = owned_gradients(embedding, slot);
    Vectors arrived = wire(embedding, &embedding->wire_owned);
    collective_all_to_all_v(comm, stream, embedding->wire_asked.memory, slot->asked_of,
                            arrived.base, slot->asked_by, (size_t)arrived.pitch);
    if (arrived.type == TYPE_I8) {
        engine_gather(embedding, stream,
                      (GatherArgs){.from = arrived,
                                   .to = owned.from,
                                   .index = NULL,
                                   .count = &owned.plan.counts->positions,
                                   .most = owned.plan.capacity});
    }
    float *rare = embedding->rare.sums;
    if (rare || comm->size > CHUNK_LENGTH) { // else no run is long
        embedding->ops->sum_chunks(stream, &owned);
    }
    if (rare) {
        size_t count = (size_t)embedding->store->rare_rows * (size_t)(embedding->stride + 1);
        stream_fill(stream, rare, 0, count * sizeof(float));
        embedding->ops->reduce(stream,
                               &(ReduceArgs){.gradients = owned,
                                             .to = engine_vectors(embedding, rare, TYPE_F32),
                                             .touched = rare_touched(embedding)});
        collective_all_reduce(comm, stream, rare, count, TYPE_F32, REDUCE_SUM);
    }
}

// Updates or measures the batch's rows, then the shared rare rows, then for L2 all the others.
static void visit_rows(Embedding *embedding, Stream *stream, Slot *slot, Step *step,
                       ExactSum *norm) {
    const EmbeddingSpec *spec = &embedding->spec;
    const Store *store = embedding->store;
    const RareSums *rare = &embedding->rare;
    UpdateArgs args = {.gradients = owned_gradients(embedding, slot),
                       .places = slot_owned(embedding, slot)->places,
                       .first_place = rare->sums ? store->rare_rows : 0,
                       .format = store->format,
                       .store = store_vectors(store),
                       .optimizer = spec->optimizer,
                       .l2 = spec->l2,
                       .seed = random_seed_for(spec->seed, "rounding"),
                       .step = step,
                       .norm = norm};
    embedding->ops->update(stream, &args);
    args.first_place = norm && embedding->comm->rank > 0 ? store->rare_rows : 0; // counted once
    args.gradients.scales = NULL;
    if (rare->sums) {
        args.gradients.plan = rare->tables.plan;
        args.gradients.from = engine_vectors(embedding, rare->sums, TYPE_F32);
        args.places = rare->tables.places;
        args.touched = rare_touched(embedding);
        embedding->ops->update(stream, &args);
    }
    if (spec->l2 > 0) {
        args.gradients.plan = (Plan){
            .counts = slot->all_rows, .distinct = (Key *)store->keys->base, .capacity = 1 << 20};
        args.places = NULL;
        args.touched = NULL;
        embedding->ops->update(stream, &args);
    }
}

void embedding_gradient_norm(Embedding *embedding, Stream *stream, int slot, Step *step) {
    visit_rows(embedding, stream, &embedding->slots[slot], step, embedding->norm);
    embedding->ops->finish_norm(stream, &(FinishNormArgs){.norm = embedding->norm, .step = step});
}

void embedding_update(Embedding *embedding, Stream *stream, int slot, Step *step) {
    visit_rows(embedding, stream, &embedding->slots[slot], step, NULL);
}
