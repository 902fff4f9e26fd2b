// What depends on a batch's ids alone, and so runs ahead of its step.
#include "embedding/engine.h"

#include "embedding/store/cache.h"

static void fit_keys(Embedding *embedding, KeyPlan *plan, int64_t count) {
    if (count > EMBEDDING_MAX_BATCH_IDS) {
        fail(EXIT_INPUT,
             "a batch has %lld ids on one rank, and the limit is %lld: lower train.batch_size",
             (long long)count, (long long)EMBEDDING_MAX_BATCH_IDS);
    }
    key_plan_fit(embedding, plan, (int)count);
    EngineBytes bytes = engine_bytes(&embedding->spec, embedding->comm->exchanging,
                                     (BatchSize){.capacity = plan->groups.capacity});
    buffer_fit(embedding->device, &embedding->work, bytes.work, "a batch's plan");
    buffer_fit(embedding->device, &embedding->partials, bytes.partials, "gradients");
}

// Groups keys that this rank owns. The rare ones of a table first become one key.
static void group_owned(Embedding *embedding, Stream *stream, const Slot *slot, GroupArgs args) {
    if (embedding->store->rare_rows && slot->mode != EMBEDDING_COUNT) {
        embedding->ops->mark_rare(stream,
                                  &(MarkRareArgs){.index = embedding->store->index,
                                                  .keys = (Key *)args.keys,
                                                  .count = args.count,
                                                  .need_row = slot->mode == EMBEDDING_SCORE});
    }
    args.ranks = 1;
    args.without_runs = slot->mode != EMBEDDING_TRAIN;
    args.work = embedding->work.memory;
    embedding->ops->group(stream, &args);
}

typedef struct Planning {
    Embedding *embedding;
    Stream *stream;
    Slot *slot;
} Planning;

static void enqueue_plan(void *context) {
    const Planning *planning = context;
    Embedding *embedding = planning->embedding;
    Stream *stream = planning->stream;
    Slot *slot = planning->slot;
    const EmbeddingSpec *spec = &embedding->spec;
    const Ids *ids = &slot->ids;
    KeyPlan *batch = &slot->batch;
    int32_t *sources = spec->bags ? batch->sources : NULL;
    embedding->ops->make_keys(stream, &(MakeKeysArgs){.ids = *ids,
                                                      .singles = spec->singles,
                                                      .lead = spec->lead,
                                                      .bags = spec->bags,
                                                      .column_table = embedding->column_table,
                                                      .rules = embedding->store->rules,
                                                      .keys = batch->keys,
                                                      .sources = sources,
                                                      .scales = slot->scales});
    GroupArgs group = {.keys = batch->keys,
                       .sources = sources,
                       .count = batch->count,
                       .leading = ids->samples * spec->singles,
                       .ranks = embedding->comm->size,
                       .groups = batch->groups,
                       .owners = batch->rows,
                       .peer_counts = embedding->peer_counts,
                       .work = embedding->work.memory,
                       .for_host = slot->counts};
    if (embedding->comm->exchanging) {
        group.leading = 0;
        group.without_runs = slot->mode == EMBEDDING_SCORE; // counting sends each key's count

        embedding->ops->group(stream, &group);
        stream_copy(stream, slot->asked_of, embedding->peer_counts, (size_t)group.ranks * 8);
    } else {
        group.owners = NULL;
        group_owned(embedding, stream, slot, group);
    }
    if (slot->index) {
        embedding->ops->index_features(
            stream, &(IndexFeaturesArgs){.inverse = batch->groups.inverse,
                                         .index = slot->index,
                                         .samples = ids->samples,
                                         .singles = spec->singles,
                                         .bags = spec->bags,
                                         .first_key = first_key_vector(embedding)});
    }
}

static bool same_layout(const Ids *a, const Ids *b) {
    return a->samples == b->samples && a->singles == b->singles &&
           a->bag_offsets == b->bag_offsets && a->bag_ids == b->bag_ids &&
           a->bag_id_count == b->bag_id_count;
}

// A slot that gets training batches of one layout twice running captures their plan as a graph.
// Bags of varying lengths rarely do, and are planned op by op.
void embedding_plan(Embedding *embedding, Stream *stream, int slot_number, const Ids *ids,
                    EmbeddingMode mode) {
    Slot *slot = &embedding->slots[slot_number];
    bool training = mode == EMBEDDING_TRAIN;
    if (training && same_layout(ids, &slot->ids) && !same_layout(ids, &slot->replayed)) {
        replay_release(&slot->replay);
        slot->replayed = *ids;
    }
    slot->ids = *ids;
    slot->mode = mode;
    fit_keys(embedding, &slot->batch,
             (int64_t)ids->samples * embedding->spec.singles + ids->bag_id_count);
    device_replay(training && same_layout(ids, &slot->replayed) ? &slot->replay : NULL, stream,
                  enqueue_plan,
                  &(Planning){.embedding = embedding, .stream = stream, .slot = slot});
    event_record(slot->planned, stream);
}

int embedding_distinct_keys(Embedding *embedding, int slot) {
    event_sync(embedding->device, embedding->slots[slot].planned);
    return embedding->slots[slot].counts->distinct;
}

void embedding_exchange_keys(Embedding *embedding, Stream *stream, int slot_number) {
    Slot *slot = &embedding->slots[slot_number];
    KeyPlan *received = &slot->received;
    event_sync(embedding->device, slot->planned);
    comm_all_to_all(embedding->comm, slot->asked_of, slot->asked_by, sizeof(int64_t));
    int64_t count = 0;
    for (int peer = 0; peer < embedding->comm->size; peer++) {
        count += slot->asked_by[peer];
    }
    fit_keys(embedding, received, count);
    collective_all_to_all_v(embedding->comm, stream, slot->batch.groups.distinct, slot->asked_of,
                            received->keys, slot->asked_by, sizeof(Key));
    group_owned(
        embedding, stream, slot,
        (GroupArgs){.keys = received->keys, .count = received->count, .groups = received->groups});
}

static void fit_vectors(Embedding *embedding, const Slot *slot) {
    Device *device = embedding->device;
    BatchSize batch = {.asked = slot->counts->distinct,
                       .leading = slot->counts->leading,
                       .owned = slot->received.count};
    EngineBytes bytes = engine_bytes(&embedding->spec, embedding->comm->exchanging, batch);
    buffer_fit(device, &embedding->vectors, bytes.vectors, "a batch's vectors");
    if (embedding->comm->exchanging) {
        buffer_fit(device, &embedding->wire_asked, bytes.wire_asked, "the exchange");
        buffer_fit(device, &embedding->wire_owned, bytes.wire_owned, "the exchange");
        buffer_fit(device, &embedding->wide, bytes.wide, "the exchange");
    }
}

static void count_unseen(Embedding *embedding, Stream *stream, Slot *slot) {
    KeyPlan *batch = &slot->batch;
    if (embedding->comm->exchanging) {
        collective_all_to_all_v(embedding->comm, stream, slot->received.place_of_position,
                                slot->asked_by, batch->places, slot->asked_of, sizeof(int32_t));
    }
    embedding->ops->count_unseen(stream, &(CountUnseenArgs){.ids = slot->ids,
                                                            .singles = embedding->spec.singles,
                                                            .bags = embedding->spec.bags,
                                                            .keys = batch->keys,
                                                            .inverse = batch->groups.inverse,
                                                            .places = batch->places,
                                                            .known = embedding->store->rare_rows,
                                                            .counts = embedding->unseen});
}

bool embedding_route(Embedding *embedding, Stream *stream, int slot_number) {
    Slot *slot = &embedding->slots[slot_number];
    Store *store = embedding->store;
    bool exchanging = embedding->comm->exchanging;
    if (store->cache) { // while the device still works on the plan
        cache_write_back(store->cache);
    }
    int distinct = embedding_distinct_keys(embedding, slot_number);
    KeyPlan *owned = slot_owned(embedding, slot);
    KeyList list = {.keys = owned->groups.distinct,
                    .count = &owned->groups.counts->distinct,
                    .most = exchanging ? owned->count : distinct,
                    .rows = owned->rows,
                    .places = owned->places};
    if (slot->mode == EMBEDDING_SCORE && !store->cache) { // other engines may share the store
        embedding->ops->lookup(
            stream,
            &(LookupArgs){.index = store->index, .list = list, .counters = embedding->missed});
    } else {
        bool full = !store_find(store, stream, &list, slot->mode);
        if (slot->mode != EMBEDDING_SCORE && comm_max(embedding->comm, full)) {
            return false;
        }
        store_place(store, stream, &list, slot->mode);
    }
    if (slot->mode == EMBEDDING_COUNT) {
        embedding->ops->count_keys(stream,
                                   &(CountKeysArgs){.index = store->index,
                                                    .keys = owned->keys,
                                                    .inverse = owned->groups.inverse,
                                                    .rows = owned->rows,
                                                    .count = owned->count,
                                                    .enough = (int32_t)embedding->spec.min_count});
        return true;
    }
    fit_vectors(embedding, slot);
    if (exchanging || embedding->spec.bags) {
        embedding->ops->compose(stream, &(ComposeArgs){.table = owned->places,
                                                       .index = owned->groups.inverse,
                                                       .out = owned->place_of_position,
                                                       .count = owned->count});
    }
    if (slot->mode == EMBEDDING_SCORE) {
        count_unseen(embedding, stream, slot);
    } else if (embedding->spec.l2 > 0) {
        stream_copy(stream, &slot->all_rows->distinct, &store->counters->rows, sizeof(int32_t));
    }
    return true;
}

void embedding_admit(Embedding *embedding) {
    store_drop_rare(embedding->store, (int32_t)embedding->spec.min_count);
}
