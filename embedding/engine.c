// An engine's buffers: their sizes, and those that it allocates at the start.
#include "embedding/engine.h"

#include "runtime/base/memory.h"

EngineBytes engine_bytes(const EngineSpec *own, bool exchanging, BatchSize batch) {
    const EmbeddingSpec *spec = &own->spec;
    size_t samples = (size_t)spec->max_samples, bags = (size_t)spec->lead + (size_t)spec->bags;
    size_t cells = samples * ((size_t)spec->singles + bags);
    size_t tokens = (size_t)own->tokens, pitch = (size_t)engine_pitch(own, spec->feature_type);
    size_t wire_pitch = exchanging ? (size_t)engine_pitch(own, spec->exchange_type) : 0;
    size_t fp32_pitch = (size_t)engine_pitch(own, TYPE_F32);
    bool widens = exchanging && spec->exchange_type == TYPE_I8;
    return (EngineBytes){
        .gradient = (cells + tokens) * pitch,
        .index = bags && !spec->lead ? cells * sizeof(int32_t) : 0,
        .token_index = tokens * sizeof(int32_t),
        .scales = own->averages ? (cells + tokens) * sizeof(float) : 0,
        .bag_places = spec->bags && spec->bags < own->model_bags
                          ? (2 * samples * bags + 1) * sizeof(int32_t)
                          : 0,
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

void key_plan_fit(Device *device, const Store *store, KeyPlan *plan, int count) {
    plan->count = count;
    if (count > plan->groups.capacity || !plan->buffer.memory) {
        int capacity = count + count / (plan->buffer.memory ? 4 : 16);
        buffer_free(&plan->buffer);
        buffer_fit(device, &plan->buffer, key_plan_bytes(capacity), "a batch's plan");
        lay_out(plan, (uintptr_t)plan->buffer.memory, capacity);
        plan->places = store->cache ? plan->places : plan->rows;
    }
}

static void *on_device(Engine *engine, size_t bytes) {
    return device_alloc(engine->device, MEMORY_DEVICE, bytes, "the engine's buffers");
}

static const int32_t *upload_by_column(Engine *engine, const int *values) {
    size_t bytes = (size_t)engine_spec_columns(engine->own) * sizeof *values;
    int32_t *uploaded = on_device(engine, bytes);
    device_upload(engine->device, uploaded, values, bytes);
    return uploaded;
}

// A token's scale stays 1.
static float *open_scales(Engine *engine, size_t bytes) {
    float *scales = on_device(engine, bytes);
    AUTO_FREE float *ones = NEW(float, engine->own->tokens);
    for (int i = 0; i < engine->own->tokens; i++) {
        ones[i] = 1;
    }
    device_upload(engine->device, scales + first_token_source(&engine->spec), ones,
                  (size_t)engine->own->tokens * sizeof *ones);
    return scales;
}

static void open_slot(Engine *engine, Slot *slot, const EngineBytes *bytes) {
    Device *device = engine->device;
    size_t ranks = (size_t)engine->comm->size;
    slot->index = bytes->index ? on_device(engine, bytes->index) : NULL;
    slot->token_index = bytes->token_index ? on_device(engine, bytes->token_index) : NULL;
    slot->scales = bytes->scales ? open_scales(engine, bytes->scales) : NULL;
    for (MemoryKind kind = MEMORY_DEVICE; bytes->bag_places && kind <= MEMORY_PINNED; kind++) {
        slot->bag_places[kind] = device_alloc(device, kind, bytes->bag_places, "a batch's bags");
    }
    if (engine->spec.singles < engine->own->model_singles) {
        slot->subset.single_columns = engine->column_numbers;
        slot->subset.all_singles = engine->own->model_singles;
    }
    if (slot->index && !engine->spec.singles) { // then it is the same for every batch
        engine_index_features(engine, device->setup, slot, engine->spec.max_samples);
        device_drain(device);
    }
    slot->all_rows = on_device(engine, sizeof(GroupCounts));
    slot->counts = device_alloc(device, MEMORY_PINNED, sizeof(GroupCounts), "counts");
    slot->asked_of = device_alloc(device, MEMORY_PINNED, ranks * sizeof(int64_t), "counts");
    slot->asked_by = NEW(int64_t, ranks);
    slot->planned = event_create(device, false);
}

static void open_rare_sums(Engine *engine) {
    int count = engine->store->rare_rows;
    KeyPlan *plan = &engine->rare_plan;
    key_plan_fit(engine->device, engine->store, plan, count);
    KeyRun *runs = NEW(KeyRun, count);
    int32_t *numbers = NEW(int32_t, count);
    for (int t = 0; t < count; t++) {
        runs[t] = (KeyRun){.source = t, .chunk = -1};
        numbers[t] = t;
    }
    Device *device = engine->device;
    size_t n = (size_t)count;
    device_upload(device, plan->groups.counts,
                  &(GroupCounts){.positions = count, .distinct = count}, sizeof(GroupCounts));
    device_upload(device, plan->groups.distinct, engine->store->keys->base, n * sizeof(Key));
    device_upload(device, plan->groups.runs, runs, n * sizeof(KeyRun));
    device_upload(device, plan->places, numbers, n * sizeof(int32_t));
    engine->rare_sums = on_device(engine, rare_sums_count(engine->own) * sizeof(float));
    engine->rare_touched = engine->rare_sums + n * (size_t)engine->stride;
}

Engine *engine_create(const EngineSpec *own, Store *store, Comm *comm, Device *device) {
    Engine *engine = NEW(Engine, 1);
    *engine = (Engine){.comm = comm,
                       .device = device,
                       .ops = store->ops,
                       .own = own,
                       .spec = own->spec,
                       .columns = own->spec.singles + own->spec.bags,
                       .stride = features_stride(own->row->width),
                       .store = store};
    engine->column_table = upload_by_column(engine, own->spec.column_table);
    engine->column_numbers = upload_by_column(engine, own->columns);
    EngineBytes bytes = engine_bytes(own, comm->exchanging, (BatchSize){0});
    for (int s = 0; s < PIPELINE_SLOTS; s++) {
        open_slot(engine, &engine->slots[s], &bytes);
    }
    engine->gradient = on_device(engine, bytes.gradient);
    engine->peer_counts = on_device(engine, (size_t)comm->size * sizeof(int64_t));
    engine->unseen = on_device(engine, 2 * (size_t)engine_spec_columns(own) * sizeof(int64_t));
    engine->missed = on_device(engine, sizeof(Counters));
    engine->norm = on_device(engine, sizeof(RowsNorm));
    if (comm->exchanging && engine->store->rare_rows) {
        open_rare_sums(engine);
    }
    return engine;
}

void engine_take_unseen(Engine *engine, int64_t *ids, int64_t *unseen) {
    int columns = engine_spec_columns(engine->own);
    AUTO_FREE int64_t *counts = NEW(int64_t, 2L * columns);
    size_t bytes = 2 * (size_t)columns * sizeof *counts;
    device_download(engine->device, counts, engine->unseen, bytes);
    stream_fill(engine->device->setup, engine->unseen, 0, bytes);
    device_drain(engine->device);
    for (int column = 0; column < columns; column++) {
        bool listed = column >= engine->columns; // each list has its two counts side by side
        const int64_t *own = counts + (listed ? 2 * column : column);
        ids[engine->own->columns[column]] += own[0];
        unseen[engine->own->columns[column]] += own[listed ? 1 : engine->columns];
    }
}
