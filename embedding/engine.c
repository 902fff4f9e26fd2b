// Making an engine.
#include "embedding/engine.h"

#include "runtime/base/memory.h"

#include <stdlib.h>

int engine_pitch(const VectorShape *shape, Type type) {
    int scales = type == TYPE_I8 ? 4 * shape->parts : 0;
    return (int)round_up(shape->stride * (int)type_size(type) + scales, 16);
}

// Lays the arrays out from address `start`, and returns where they end.
static uintptr_t lay_out(KeyPlan *key_plan, uintptr_t start, int capacity) {
    size_t n = (size_t)capacity;
#define TAKE(field, count) \
    (field) = (void *)start, start += (size_t)round_up((int64_t)((count) * sizeof *(field)), 256)
    // NOLINTBEGIN(performance-no-int-to-ptr)
    TAKE(key_plan->plan.counts, 1);
    TAKE(key_plan->plan.distinct, n);
    TAKE(key_plan->plan.inverse, n);
    TAKE(key_plan->plan.runs, n);
    TAKE(key_plan->plan.sources, n);
    TAKE(key_plan->plan.chunks, (size_t)plan_most_chunks(capacity));
    TAKE(key_plan->keys, n);
    TAKE(key_plan->sources, n);
    TAKE(key_plan->rows, n);
    TAKE(key_plan->places, n);
    TAKE(key_plan->place_of_position, n);
    // NOLINTEND(performance-no-int-to-ptr)
#undef TAKE
    key_plan->plan.capacity = capacity;
    return start;
}

size_t key_plan_bytes(int count) {
    KeyPlan key_plan;
    return lay_out(&key_plan, 0, count);
}

void key_plan_fit(Embedding *embedding, KeyPlan *key_plan, int count) {
    key_plan->count = count;
    if (count > key_plan->plan.capacity || !key_plan->buffer.memory) {
        int capacity = count + count / (key_plan->buffer.memory ? 4 : 16);
        buffer_free(&key_plan->buffer);
        buffer_fit(embedding->device, &key_plan->buffer, key_plan_bytes(capacity),
                   "a batch's plan");
        lay_out(key_plan, (uintptr_t)key_plan->buffer.memory, capacity);
        key_plan->places = embedding->store->cache ? key_plan->places : key_plan->rows;
    }
}

static void *on_device(Embedding *embedding, size_t bytes) {
    return device_alloc(embedding->device, MEMORY_DEVICE, bytes, "the engine's buffers");
}

static void open_slot(Embedding *embedding, Slot *slot) {
    const EmbeddingSpec *spec = &embedding->spec;
    Device *device = embedding->device;
    size_t cells = (size_t)spec->max_rows * (size_t)embedding->columns;
    size_t ranks = (size_t)embedding->comm->size;
    if (spec->bags) {
        slot->index = on_device(embedding, cells * sizeof(int32_t));
    }
    if (spec->bags && spec->pooling == POOL_MEAN) {
        slot->scales = on_device(embedding, cells * sizeof(float));
    }
    slot->all_rows = on_device(embedding, sizeof(PlanCounts));
    slot->counts = device_alloc(device, MEMORY_PINNED, sizeof(PlanCounts), "counts");
    slot->asked_of = device_alloc(device, MEMORY_PINNED, ranks * sizeof(int64_t), "counts");
    slot->asked_by = NEW(int64_t, ranks);
    slot->planned = event_create(device, false);
}

static void open_rare_sums(Embedding *embedding) {
    int count = embedding->store->rare_rows;
    KeyPlan *tables = &embedding->rare.tables;
    key_plan_fit(embedding, tables, count);
    KeyRun *runs = NEW(KeyRun, count);
    int32_t *numbers = NEW(int32_t, count);
    for (int t = 0; t < count; t++) {
        runs[t] = (KeyRun){.first = t, .length = 1, .source = t, .chunk = -1};
        numbers[t] = t;
    }
    Device *device = embedding->device;
    size_t n = (size_t)count;
    device_upload(device, tables->plan.counts, &(PlanCounts){.positions = count, .distinct = count},
                  sizeof(PlanCounts));
    device_upload(device, tables->plan.distinct, embedding->store->keys->base, n * sizeof(Key));
    device_upload(device, tables->plan.runs, runs, n * sizeof(KeyRun));
    device_upload(device, tables->plan.sources, numbers, n * sizeof(int32_t));
    device_upload(device, tables->places, numbers, n * sizeof(int32_t));
    embedding->rare.sums = on_device(embedding, n * (size_t)(embedding->stride + 1) * 4);
    memory_free(runs);
    memory_free(numbers);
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
                             .tables = tables,
                             .store = &tables->store};
    for (int s = 0; s < PIPELINE_SLOTS; s++) {
        open_slot(embedding, &embedding->slots[s]);
    }
    size_t columns = (size_t)embedding->columns;
    size_t pitch = (size_t)embedding->stride * type_size(spec->feature_type);
    embedding->gradient = on_device(embedding, (size_t)spec->max_rows * columns * pitch);
    embedding->peer_counts = on_device(embedding, (size_t)comm->size * sizeof(int64_t));
    embedding->unseen = on_device(embedding, 2 * columns * sizeof(int64_t));
    embedding->missed = on_device(embedding, sizeof(Counters));
    embedding->norm = on_device(embedding, sizeof(ExactSum));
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
