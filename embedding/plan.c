// What depends on a batch's ids alone, and so runs ahead of its step.
#include "embedding/engine.h"

#include "embedding/store/cache.h"

static void fit_keys(Engine *engine, KeyPlan *plan, int64_t count) {
    if (count > EMBEDDING_MAX_BATCH_IDS) {
        fail(EXIT_INPUT,
             "a batch has %lld ids on one rank, and the limit is %lld: lower train.batch_size",
             (long long)count, (long long)EMBEDDING_MAX_BATCH_IDS);
    }
    key_plan_fit(engine->device, engine->store, plan, (int)count);
    EngineBytes bytes = engine_bytes(engine->own, engine->comm->exchanging,
                                     (BatchSize){.capacity = plan->groups.capacity});
    buffer_fit(engine->device, &engine->work, bytes.work, "a batch's plan");
    buffer_fit(engine->device, &engine->partials, bytes.partials, "gradients");
}

// Groups keys that this rank owns. The rare ones of a table first become one key.
static void group_owned(Engine *engine, Stream *stream, const Slot *slot, GroupArgs args) {
    if (engine->store->rare_rows && slot->mode != EMBEDDING_COUNT) {
        engine->ops->mark_rare(stream, &(MarkRareArgs){.index = engine->store->index,
                                                       .rules = engine->store->rules,
                                                       .keys = (Key *)args.keys,
                                                       .count = args.count,
                                                       .need_row = slot->mode == EMBEDDING_SCORE});
    }
    args.ranks = 1;
    args.without_runs = slot->mode != EMBEDDING_TRAIN;
    args.work = engine->work.memory;
    engine->ops->group(stream, &args);
}

void engine_index_features(Engine *engine, Stream *stream, const Slot *slot, int samples) {
    engine->ops->index_features(stream,
                                &(IndexFeaturesArgs){.inverse = slot->batch.groups.inverse,
                                                     .index = slot->index,
                                                     .samples = samples,
                                                     .singles = engine->spec.singles,
                                                     .bags = engine->spec.bags,
                                                     .first_key = first_key_vector(engine)});
}

typedef struct Planning {
    Engine *engine;
    Stream *stream;
    Slot *slot;
} Planning;

static void enqueue_plan(void *context) {
    const Planning *planning = context;
    Engine *engine = planning->engine;
    Stream *stream = planning->stream;
    Slot *slot = planning->slot;
    const EmbeddingSpec *spec = &engine->spec;
    const Ids *ids = &slot->ids;
    KeyPlan *batch = &slot->batch;
    int32_t *sources = spec->bags || spec->list_count ? batch->sources : NULL;
    engine->ops->make_keys(stream, &(MakeKeysArgs){.ids = *ids,
                                                   .subset = slot->subset,
                                                   .counting = slot->mode == EMBEDDING_COUNT,
                                                   .singles = spec->singles,
                                                   .lead = spec->lead,
                                                   .bags = spec->bags,
                                                   .column_table = engine->column_table,
                                                   .rules = engine->store->rules,
                                                   .keys = batch->keys,
                                                   .sources = sources,
                                                   .scales = slot->scales});
    lists_make_keys(engine, stream, slot);
    GroupArgs group = {.keys = batch->keys,
                       .sources = sources,
                       .count = batch->count,
                       .leading = spec->list_count ? batch->count : ids->samples * spec->singles,
                       .ranks = engine->comm->size,
                       .groups = batch->groups,
                       .owners = batch->rows,
                       .peer_counts = engine->peer_counts,
                       .work = engine->work.memory,
                       .for_host = slot->counts};
    if (engine->comm->exchanging) {
        group.leading = 0;
        group.without_runs = slot->mode == EMBEDDING_SCORE; // counting sends each key's count
        engine->ops->group(stream, &group);
        stream_copy(stream, slot->asked_of, engine->peer_counts, (size_t)group.ranks * 8);
    } else {
        group.owners = NULL;
        group_owned(engine, stream, slot, group);
    }
    if (slot->index && spec->singles) {
        engine_index_features(engine, stream, slot, ids->samples);
    }
    lists_index_tokens(engine, stream, slot);
}

// The batch with the engine's own bags alone. Their ids stay where they are. The host finds the
// offsets, since it must know how many ids there are.
static Ids choose_bags(const Engine *engine, Stream *stream, Slot *slot, Ids ids) {
    const EngineSpec *own = engine->own;
    int32_t *offsets = slot->bag_places[MEMORY_PINNED];
    if (!offsets) {
        ids.bag_id_count = own->spec.bags ? ids.bag_id_count : 0;
        return ids;
    }
    int count = ids.samples * own->spec.bags;
    int32_t *starts = offsets + count + 1;
    for (int sample = 0, bag = 0; sample < ids.samples; sample++) {
        const int32_t *all = ids.host_offsets + (ptrdiff_t)sample * own->model_bags;
        for (int column = own->spec.singles; column < engine->columns; column++, bag++) {
            int at = own->columns[column] - own->model_singles;
            starts[bag] = all[at];
            offsets[bag + 1] = offsets[bag] + (all[at + 1] - all[at]);
        }
    }
    stream_copy(stream, slot->bag_places[MEMORY_DEVICE], offsets,
                (2 * (size_t)count + 1) * sizeof *offsets);
    slot->subset.bag_starts = slot->bag_places[MEMORY_DEVICE] + count + 1;
    ids.bag_offsets = slot->bag_places[MEMORY_DEVICE];
    ids.host_offsets = offsets;
    ids.bag_id_count = offsets[count];
    return ids;
}

static bool same_layout(const Ids *a, const Ids *b) {
    return a->samples == b->samples && a->singles == b->singles &&
           a->bag_offsets == b->bag_offsets && a->bag_ids == b->bag_ids &&
           a->bag_id_count == b->bag_id_count;
}

// A slot that gets training batches of one layout twice running captures their plan as a graph.
// Lists, and most bags of varying lengths, are planned op by op.
void engine_plan(Engine *engine, Stream *stream, int slot_number, const Ids *all,
                 EmbeddingMode mode) {
    Slot *slot = &engine->slots[slot_number];
    Ids own = choose_bags(engine, stream, slot, *all), *ids = &own;
    bool replays = mode == EMBEDDING_TRAIN && engine->spec.list_count == 0;
    if (replays && same_layout(ids, &slot->ids) && !same_layout(ids, &slot->replayed)) {
        replay_release(&slot->replay);
        slot->replayed = *ids;
    }
    slot->ids = *ids;
    slot->mode = mode;
    fit_keys(engine, &slot->batch,
             (int64_t)ids->samples * engine->spec.singles + ids->bag_id_count +
                 lists_count_ids(engine, ids));
    device_replay(replays && same_layout(ids, &slot->replayed) ? &slot->replay : NULL, stream,
                  enqueue_plan, &(Planning){.engine = engine, .stream = stream, .slot = slot});
    event_record(slot->planned, stream);
}

int engine_distinct_keys(Engine *engine, int slot) {
    event_sync(engine->device, engine->slots[slot].planned);
    return engine->slots[slot].counts->distinct;
}

void engine_exchange_keys(Engine *engine, Stream *stream, int slot_number) {
    Slot *slot = &engine->slots[slot_number];
    KeyPlan *received = &slot->received;
    event_sync(engine->device, slot->planned);
    comm_all_to_all(engine->comm, slot->asked_of, slot->asked_by, sizeof(int64_t));
    int64_t count = 0;
    for (int peer = 0; peer < engine->comm->size; peer++) {
        count += slot->asked_by[peer];
    }
    fit_keys(engine, received, count);
    collective_all_to_all_v(engine->comm, stream, slot->batch.groups.distinct, slot->asked_of,
                            received->keys, slot->asked_by, sizeof(Key));
    group_owned(
        engine, stream, slot,
        (GroupArgs){.keys = received->keys, .count = received->count, .groups = received->groups});
}

static void fit_vectors(Engine *engine, const Slot *slot) {
    Device *device = engine->device;
    BatchSize batch = {.asked = slot->counts->distinct,
                       .leading = slot->counts->leading,
                       .owned = slot->received.count};
    EngineBytes bytes = engine_bytes(engine->own, engine->comm->exchanging, batch);
    buffer_fit(device, &engine->vectors, bytes.vectors, "a batch's vectors");
    if (engine->comm->exchanging) {
        buffer_fit(device, &engine->wire_asked, bytes.wire_asked, "the exchange");
        buffer_fit(device, &engine->wire_owned, bytes.wire_owned, "the exchange");
        buffer_fit(device, &engine->wide, bytes.wide, "the exchange");
    }
}

static void count_unseen(Engine *engine, Stream *stream, Slot *slot) {
    KeyPlan *batch = &slot->batch;
    if (engine->comm->exchanging) {
        collective_all_to_all_v(engine->comm, stream, slot->received.place_of_position,
                                slot->asked_by, batch->places, slot->asked_of, sizeof(int32_t));
    }
    engine->ops->count_unseen(stream, &(CountUnseenArgs){.ids = slot->ids,
                                                         .singles = engine->spec.singles,
                                                         .bags = engine->spec.bags,
                                                         .keys = batch->keys,
                                                         .inverse = batch->groups.inverse,
                                                         .places = batch->places,
                                                         .known = engine->store->rare_rows,
                                                         .counts = engine->unseen});
    lists_count_unseen(engine, stream, slot);
}

KeyList engine_begin_route(Engine *engine, int slot) {
    if (engine->store->cache) { // while the device still works on the plan
        cache_write_back(engine->store->cache);
    }
    int distinct = engine_distinct_keys(engine, slot);
    KeyPlan *owned = slot_owned(engine, &engine->slots[slot]);
    return (KeyList){.keys = owned->groups.distinct,
                     .count = &owned->groups.counts->distinct,
                     .most = engine->comm->exchanging ? owned->count : distinct,
                     .rows = owned->rows,
                     .places = owned->places};
}

void engine_end_route(Engine *engine, Stream *stream, int slot_number) {
    Slot *slot = &engine->slots[slot_number];
    const Store *store = engine->store;
    const KeyPlan *owned = slot_owned(engine, slot);
    if (slot->mode == EMBEDDING_COUNT) {
        engine->ops->count_keys(stream,
                                &(CountKeysArgs){.index = store->index,
                                                 .keys = owned->keys,
                                                 .inverse = owned->groups.inverse,
                                                 .rows = owned->rows,
                                                 .count = owned->count,
                                                 .enough = (int32_t)engine->spec.min_count});
        return;
    }
    fit_vectors(engine, slot);
    if (engine->comm->exchanging || engine->spec.bags) {
        engine->ops->compose(stream, &(ComposeArgs){.table = owned->places,
                                                    .index = owned->groups.inverse,
                                                    .out = owned->place_of_position,
                                                    .count = owned->count});
    }
    if (slot->mode == EMBEDDING_SCORE) {
        count_unseen(engine, stream, slot);
    } else if (engine->spec.l2 > 0) {
        stream_copy(stream, &slot->all_rows->distinct, &store->counters->rows, sizeof(int32_t));
    }
}
