// An engine's buffers: their sizes, and those that it allocates at the start.
#include "embedding/engine.h"

#include "runtime/base/memory.h"

EngineBytes engine_bytes(const EmbeddingSpec *spec, bool exchanging, BatchSize batch) {
    size_t samples = (size_t)spec->max_samples, bags = (size_t)spec->lead + (size_t)spec->bags;
    size_t cells = samples * ((size_t)spec->singles + bags);
    size_t pitch = (size_t)engine_pitch(spec, spec->feature_type);
    size_t wire_pitch = exchanging ? (size_t)engine_pitch(spec, spec->exchange_type) : 0;
    size_t fp32_pitch = (size_t)engine_pitch(spec, TYPE_F32);
    bool widens = exchanging && spec->exchange_type == TYPE_I8;
    return (EngineBytes){
        .gradient = cells * pitch,
        .index = bags && !spec->lead ? cells * sizeof(int32_t) : 0,
        .scales = bags && spec->pooling == POOL_MEAN ? cells * sizeof(float) : 0,
        .work = (size_t)group_work_count(batch.capacity) * sizeof(int32_t),
        .partials = (size_t)most_chunks(batch.capacity) * fp32_pitch,
        .vectors = (samples * bags + (size_t)(exchanging ? batch.asked : batch.leading)) * pitch,
        .wire_asked = (size_t)batch.asked * wire_pitch,
        .wire_owned = (size_t)batch.owned * wire_pitch,
        .wide = widens ? (size_t)MAX(batch.asked, batch.owned) * fp32_pitch : 0};
}

// Lays the arrays out from address `start`, and returns where they end.
static uintptr_t lay_out(KeyPlan *plan, uintptr_t start, int capacity) {
    size_t n = (size_t)capacity;
#define TAKE(field, count) \
    (field) = (void *)start, start += (size_t)round_up((int64_t)((count) * sizeof *(field)), 256)
    // NOLINTBEGIN(performance-no-int-to-ptr)
    TAKE(plan->groups.counts, 1);
    TAKE(plan->groups.distinct, n);
    TAKE(plan->groups.inverse, n);
    TAKE(plan->groups.runs, n);
    TAKE(plan->groups.sources, n);
    TAKE(plan->groups.chunks, (size_t)most_chunks(capacity));
    TAKE(plan->keys, n);
    TAKE(plan->sources, n);
    TAKE(plan->rows, n);
    TAKE(plan->places, n);
    TAKE(plan->place_of_position, n);
    // NOLINTEND(performance-no-int-to-ptr)
#undef TAKE
    plan->groups.capacity = capacity;
    return start;
}

size_t key_plan_bytes(int capacity) {
    KeyPlan plan;
    return lay_out(&plan, 0, capacity);
}

void key_plan_fit(Embedding *embedding, KeyPlan *plan, int count) {
    plan->count = count;
    if (count > plan->groups.capacity || !plan->buffer.memory) {
        int capacity = count + count / (plan->buffer.memory ? 4 : 16);
        buffer_free(&plan->buffer);
        buffer_fit(embedding->device, &plan->buffer, key_plan_bytes(capacity), "a batch's plan");
        lay_out(plan, (uintptr_t)plan->buffer.memory, capacity);
        plan->places = embedding->store->cache ? plan->places : plan->rows;
    }
}

static void *on_device(Embedding *embedding, size_t bytes) {
    return device_alloc(embedding->device, MEMORY_DEVICE, bytes, "the engine's buffers");
}

static void open_slot(Embedding *embedding, Slot *slot, const EngineBytes *bytes) {
    Device *device = embedding->device;
    size_t ranks = (size_t)embedding->comm->size;
    slot->index = bytes->index ? on_device(embedding, bytes->index) : NULL;
    slot->scales = bytes->scales ? on_device(embedding, bytes->scales) : NULL;
    slot->all_rows = on_device(embedding, sizeof(GroupCounts));
    slot->counts = device_alloc(device, MEMORY_PINNED, sizeof(GroupCounts), "counts");
    slot->asked_of = device_alloc(device, MEMORY_PINNED, ranks * sizeof(int64_t), "counts");
    slot->asked_by = NEW(int64_t, ranks);
    slot->planned = event_create(device, false);
}

static void open_rare_sums(Embedding *embedding) {
    int count = embedding->store->rare_rows;
    KeyPlan *plan = &embedding->rare_plan;
    key_plan_fit(embedding, plan, count);
    KeyRun *runs = NEW(KeyRun, count);
    int32_t *numbers = NEW(int32_t, count);
    for (int t = 0; t < count; t++) {
        runs[t] = (KeyRun){.source = t, .chunk = -1};
        numbers[t] = t;
    }
    Device *device = embedding->device;
    size_t n = (size_t)count;
    device_upload(device, plan->groups.counts,
                  &(GroupCounts){.positions = count, .distinct = count}, sizeof(GroupCounts));
    device_upload(device, plan->groups.distinct, embedding->store->keys->base, n * sizeof(Key));
    device_upload(device, plan->groups.runs, runs, n * sizeof(KeyRun));
    device_upload(device, plan->places, numbers, n * sizeof(int32_t));
    embedding->rare_sums = on_device(embedding, rare_sums_count(&embedding->spec) * sizeof(float));
    embedding->rare_touched = embedding->rare_sums + n * (size_t)embedding->stride;
}

Embedding *embedding_create(EmbeddingTables *tables, Comm *comm, Device *device) {
    const EmbeddingSpec *spec = &tables->spec;
    Embedding *embedding = NEW(Embedding, 1);
    *embedding = (Embedding){.comm = comm,
                             .device = device,
                             .ops = tables->store.ops,
                             .spec = *spec,
                             .columns = spec->singles + spec->bags,
                             .stride = features_stride(spec->dim),
                             .column_table = tables->column_table,
                             .store = &tables->store};
    EngineBytes bytes = engine_bytes(spec, comm->exchanging, (BatchSize){0});
    for (int s = 0; s < PIPELINE_SLOTS; s++) {
        open_slot(embedding, &embedding->slots[s], &bytes);
    }
    embedding->gradient = on_device(embedding, bytes.gradient);
    embedding->peer_counts = on_device(embedding, (size_t)comm->size * sizeof(int64_t));
    embedding->unseen = on_device(embedding, 2 * (size_t)embedding->columns * sizeof(int64_t));
    embedding->missed = on_device(embedding, sizeof(Counters));
    embedding->norm = on_device(embedding, sizeof(RowsNorm));
    if (comm->exchanging && embedding->store->rare_rows) {
        open_rare_sums(embedding);
    }
    return embedding;
}

void embedding_take_unseen(Embedding *embedding, int64_t *ids, int64_t *unseen) {
    size_t columns = (size_t)embedding->columns, bytes = columns * sizeof(int64_t);
    device_download(embedding->device, ids, embedding->unseen, bytes);
    device_download(embedding->device, unseen, embedding->unseen + columns, bytes);
    stream_fill(embedding->device->setup, embedding->unseen, 0, 2 * bytes);
    device_drain(embedding->device);
    comm_all_reduce(embedding->comm, ids, columns, TYPE_I64, REDUCE_SUM);
    comm_all_reduce(embedding->comm, unseen, columns, TYPE_I64, REDUCE_SUM);
}
