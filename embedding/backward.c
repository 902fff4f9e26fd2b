// From the features' gradient to the rows. On one rank, one pass sums each key's gradients and
// updates its row. On several, each rank first sums its own and sends them to the owners.
#include "embedding/engine.h"

static Gradients batch_gradients(const Engine *engine, const Slot *slot) {
    return (Gradients){.groups = slot->batch.groups,
                       .from = engine_vectors(engine, engine->gradient, engine->spec.feature_type),
                       .scales = slot->scales,
                       .partials = engine->partials.memory,
                       .stride = engine->stride};
}

// The vectors of an exchange in a type that can be summed.
static Vectors summable(const Engine *engine, const Buffer *buffer) {
    return engine->spec.exchange_type == TYPE_I8
               ? engine_vectors(engine, engine->wide.memory, TYPE_F32)
               : wire_vectors(engine, buffer);
}

static Gradients owned_gradients(const Engine *engine, const Slot *slot) {
    Gradients gradients = batch_gradients(engine, slot);
    if (engine->comm->exchanging) {
        gradients.groups = slot->received.groups;
        gradients.from = summable(engine, &engine->wire_owned);
        gradients.scales = NULL;
    }
    return gradients;
}

void engine_reduce(Engine *engine, Stream *stream, int slot) {
    Gradients gradients = batch_gradients(engine, &engine->slots[slot]);
    engine->ops->sum_chunks(stream, &gradients);
    if (!engine->comm->exchanging) {
        return;
    }
    Vectors sums = summable(engine, &engine->wire_asked);
    engine->ops->reduce(stream,
                        &(ReduceArgs){.mode = REDUCE_EACH_KEY, .gradients = gradients, .to = sums});
    if (engine->spec.exchange_type == TYPE_I8) {
        engine_convert(engine, stream, sums, wire_vectors(engine, &engine->wire_asked),
                       &gradients.groups.counts->distinct, gradients.groups.capacity);
    }
}

void engine_exchange_gradients(Engine *engine, Stream *stream, int slot_number) {
    const Slot *slot = &engine->slots[slot_number];
    Comm *comm = engine->comm;
    if (!comm->exchanging) {
        return;
    }
    Gradients owned = owned_gradients(engine, slot);
    Vectors arrived = wire_vectors(engine, &engine->wire_owned);
    collective_all_to_all_v(comm, stream, engine->wire_asked.memory, slot->asked_of, arrived.base,
                            slot->asked_by, (size_t)arrived.pitch);
    if (arrived.type == TYPE_I8) {
        engine_convert(engine, stream, arrived, owned.from, &owned.groups.counts->positions,
                       owned.groups.capacity);
    }
    float *rare = engine->rare_sums;
    if (rare || comm->size > CHUNK_LENGTH) { // else no run is longer than a chunk
        engine->ops->sum_chunks(stream, &owned);
    }
    if (rare) {
        size_t count = rare_sums_count(engine->own);
        stream_fill(stream, rare, 0, count * sizeof(float));
        engine->ops->reduce(stream, &(ReduceArgs){.mode = REDUCE_RARE_KEYS,
                                                  .gradients = owned,
                                                  .to = engine_vectors(engine, rare, TYPE_F32),
                                                  .touched = engine->rare_touched});
        collective_all_reduce(comm, stream, rare, count, TYPE_F32, REDUCE_SUM);
    }
}

// Runs `update` on the batch's rows, then the replicated rare rows, then for L2 all the others.
static void visit_rows(Engine *engine, Stream *stream, Slot *slot, Step *step, UpdateMode mode) {
    const EmbeddingSpec *spec = &engine->spec;
    const Store *store = engine->store;
    UpdateArgs args = {.mode = mode,
                       .rows = ROWS_OF_KEYS,
                       .gradients = owned_gradients(engine, slot),
                       .places = slot_owned(engine, slot)->places,
                       .first_place = engine->rare_sums ? store->rare_rows : 0,
                       .format = store->format,
                       .store = store_vectors(store),
                       .optimizer = engine->own->row->optimizer,
                       .rates = engine->rates ? engine->rates : &step->embedding,
                       .rate_by_table = engine->rate_by_table,
                       .l2 = spec->l2,
                       .seed = random_seed_for(spec->seed, "rounding"),
                       .step = step,
                       .norm = spec->clip && (mode == UPDATE_NORM || spec->l2 > 0) ? engine->norm
                                                                                   : NULL,
                       .first_in_norm = engine->comm->rank > 0 ? store->rare_rows : 0};
    engine->ops->update(stream, &args);
    args.first_place = 0;
    args.gradients.scales = NULL;
    if (engine->rare_sums) {
        args.rows = ROWS_TOUCHED;
        args.gradients.groups = engine->rare_plan.groups;
        args.gradients.from = engine_vectors(engine, engine->rare_sums, TYPE_F32);
        args.places = engine->rare_plan.places;
        args.touched = engine->rare_touched;
        engine->ops->update(stream, &args);
    }
    if (spec->l2 > 0) {
        args.gradients.groups = (KeyGroups){
            .counts = slot->all_rows, .distinct = (Key *)store->keys->base, .capacity = 1 << 20};
        args.rows = ROWS_IDLE;
        engine->ops->update(stream, &args);
    }
}

void engine_gradient_norm(Engine *engine, Stream *stream, int slot, Step *step, bool adds) {
    visit_rows(engine, stream, &engine->slots[slot], step, UPDATE_NORM);
    engine->ops->finish_norm(stream, &(FinishNormArgs){.norm = engine->norm,
                                                       .all_rows = engine->slots[slot].all_rows,
                                                       .step = step,
                                                       .adds = adds});
}

void engine_update(Engine *engine, Stream *stream, int slot, Step *step) {
    visit_rows(engine, stream, &engine->slots[slot], step, UPDATE_WEIGHTS);
}
