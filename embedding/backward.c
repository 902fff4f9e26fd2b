// From the features' gradient to the rows. On one rank, one pass sums each key's gradients and
// updates its row. On several, each rank first sums its own and sends them to the owners.
#include "embedding/engine.h"

static Gradients batch_gradients(const Embedding *embedding, const Slot *slot) {
    return (Gradients){
        .groups = slot->batch.groups,
        .from = engine_vectors(embedding, embedding->gradient, embedding->spec.feature_type),
        .scales = slot->scales,
        .partials = embedding->partials.memory,
        .stride = embedding->stride};
}

// The vectors of an exchange in a type that can be summed.
static Vectors summable(const Embedding *embedding, const Buffer *buffer) {
    return embedding->spec.exchange_type == TYPE_I8
               ? engine_vectors(embedding, embedding->wide.memory, TYPE_F32)
               : wire_vectors(embedding, buffer);
}

static Gradients owned_gradients(const Embedding *embedding, const Slot *slot) {
    Gradients gradients = batch_gradients(embedding, slot);
    if (embedding->comm->exchanging) {
        gradients.groups = slot->received.groups;
        gradients.from = summable(embedding, &embedding->wire_owned);
        gradients.scales = NULL;
    }
    return gradients;
}

void embedding_reduce(Embedding *embedding, Stream *stream, int slot) {
    Gradients gradients = batch_gradients(embedding, &embedding->slots[slot]);
    embedding->ops->sum_chunks(stream, &gradients);
    if (!embedding->comm->exchanging) {
        return;
    }
    Vectors sums = summable(embedding, &embedding->wire_asked);
    embedding->ops->reduce(
        stream, &(ReduceArgs){.mode = REDUCE_EACH_KEY, .gradients = gradients, .to = sums});
    if (embedding->spec.exchange_type == TYPE_I8) {
        engine_convert(embedding, stream, sums, wire_vectors(embedding, &embedding->wire_asked),
                       &gradients.groups.counts->distinct, gradients.groups.capacity);
    }
}

void embedding_exchange_gradients(Embedding *embedding, Stream *stream, int slot_number) {
    const Slot *slot = &embedding->slots[slot_number];
    Comm *comm = embedding->comm;
    if (!comm->exchanging) {
        return;
    }
    Gradients owned = owned_gradients(embedding, slot);
    Vectors arrived = wire_vectors(embedding, &embedding->wire_owned);
    collective_all_to_all_v(comm, stream, embedding->wire_asked.memory, slot->asked_of,
                            arrived.base, slot->asked_by, (size_t)arrived.pitch);
    if (arrived.type == TYPE_I8) {
        engine_convert(embedding, stream, arrived, owned.from, &owned.groups.counts->positions,
                       owned.groups.capacity);
    }
    float *rare = embedding->rare_sums;
    if (rare || comm->size > CHUNK_LENGTH) { // else no run is longer than a chunk
        embedding->ops->sum_chunks(stream, &owned);
    }
    if (rare) {
        size_t count = rare_sums_count(&embedding->spec);
        stream_fill(stream, rare, 0, count * sizeof(float));
        embedding->ops->reduce(stream,
                               &(ReduceArgs){.mode = REDUCE_RARE_KEYS,
                                             .gradients = owned,
                                             .to = engine_vectors(embedding, rare, TYPE_F32),
                                             .touched = embedding->rare_touched});
        collective_all_reduce(comm, stream, rare, count, TYPE_F32, REDUCE_SUM);
    }
}

// Runs `update` on the batch's rows, then the replicated rare rows, then for L2 all the others.
static void visit_rows(Embedding *embedding, Stream *stream, Slot *slot, Step *step,
                       UpdateMode mode) {
    const EmbeddingSpec *spec = &embedding->spec;
    const Store *store = embedding->store;
    UpdateArgs args = {.mode = mode,
                       .rows = ROWS_OF_KEYS,
                       .gradients = owned_gradients(embedding, slot),
                       .places = slot_owned(embedding, slot)->places,
                       .first_place = embedding->rare_sums ? store->rare_rows : 0,
                       .format = store->format,
                       .store = store_vectors(store),
                       .optimizer = spec->optimizer,
                       .l2 = spec->l2,
                       .seed = random_seed_for(spec->seed, "rounding"),
                       .step = step,
                       .norm = spec->clip && (mode == UPDATE_NORM || spec->l2 > 0) ? embedding->norm
                                                                                   : NULL,
                       .first_in_norm = embedding->comm->rank > 0 ? store->rare_rows : 0};
    embedding->ops->update(stream, &args);
    args.first_place = 0;
    args.gradients.scales = NULL;
    if (embedding->rare_sums) {
        args.rows = ROWS_TOUCHED;
        args.gradients.groups = embedding->rare_plan.groups;
        args.gradients.from = engine_vectors(embedding, embedding->rare_sums, TYPE_F32);
        args.places = embedding->rare_plan.places;
        args.touched = embedding->rare_touched;
        embedding->ops->update(stream, &args);
    }
    if (spec->l2 > 0) {
        args.gradients.groups = (KeyGroups){
            .counts = slot->all_rows, .distinct = (Key *)store->keys->base, .capacity = 1 << 20};
        args.rows = ROWS_IDLE;
        embedding->ops->update(stream, &args);
    }
}

void embedding_begin_training(Embedding *embedding, Stream *stream) {
    stream_fill(stream, embedding->norm, 0, sizeof *embedding->norm);
}

void embedding_gradient_norm(Embedding *embedding, Stream *stream, int slot, Step *step) {
    visit_rows(embedding, stream, &embedding->slots[slot], step, UPDATE_NORM);
    embedding->ops->finish_norm(stream,
                                &(FinishNormArgs){.norm = embedding->norm,
                                                  .all_rows = embedding->slots[slot].all_rows,
                                                  .step = step});
}

void embedding_update(Embedding *embedding, Stream *stream, int slot, Step *step) {
    visit_rows(embedding, stream, &embedding->slots[slot], step, UPDATE_WEIGHTS);
}
