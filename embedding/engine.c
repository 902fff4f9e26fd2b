// Making and releasing an engine.
#include "embedding/engine.h"

#include "embedding/store/cache.h"
#include "runtime/base/memory.h"
#include "runtime/base/text.h"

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
        key_plan->places = embedding->store.cache ? key_plan->places : key_plan->rows;
    }
}

static void *on_device(Embedding *embedding, const void *content, size_t bytes) {
    void *memory = device_alloc(embedding->device, MEMORY_DEVICE, bytes, "the engine's buffers");
    if (content) {
        device_upload(embedding->device, memory, content, bytes);
    }
    return memory;
}

static void copy_spec(Embedding *embedding, const EmbeddingSpec *spec) {
    EmbeddingSpec *own = &embedding->spec;
    *own = *spec;
    TableSpec *specs = memory_copy(spec->tables, (size_t)spec->table_count * sizeof(TableSpec));
    TableRules *tables = NEW(TableRules, spec->table_count);
    for (int t = 0; t < spec->table_count; t++) {
        const TableSpec *table = &spec->tables[t];
        bool by_rows = table->initializer == INIT_SQRT_ROWS;
        specs[t].name = text_copy(table->name);
        tables[t] = (TableRules){
            .modulus = table->modulus,
            .padding_id = table->padding_id,
            .seed = random_seed_for(random_seed_for(spec->seed, "rows"), table->name),
            .scale = by_rows ? (float)sqrt(1.0 / (double)MAX(table->rows, 1)) : table->scale,
            .initializer = by_rows ? INIT_UNIFORM : table->initializer,
            .has_padding = table->has_padding};
    }
    size_t column_bytes = (size_t)embedding->columns * sizeof(int);
    own->tables = specs;
    own->column_table = memory_copy(spec->column_table, column_bytes);
    own->parts = memory_copy(spec->parts, (size_t)spec->part_count * sizeof(int));
    own->directory = text_copy(spec->directory);
    embedding->tables =
        on_device(embedding, tables, (size_t)spec->table_count * sizeof(TableRules));
    embedding->column_table = on_device(embedding, spec->column_table, column_bytes);
    memory_free(tables);
}

static void open_slot(Embedding *embedding, Slot *slot) {
    const EmbeddingSpec *spec = &embedding->spec;
    Device *device = embedding->device;
    size_t cells = (size_t)spec->max_rows * (size_t)embedding->columns;
    size_t ranks = (size_t)embedding->comm->size;
    if (spec->bags) {
        slot->index = on_device(embedding, NULL, cells * sizeof(int32_t));
    }
    if (spec->bags && spec->pooling == POOL_MEAN) {
        slot->scales = on_device(embedding, NULL, cells * sizeof(float));
    }
    slot->all_rows = on_device(embedding, NULL, sizeof(PlanCounts));
    slot->counts = device_alloc(device, MEMORY_PINNED, sizeof(PlanCounts), "counts");
    slot->asked_of = device_alloc(device, MEMORY_PINNED, ranks * sizeof(int64_t), "counts");
    slot->asked_by = NEW(int64_t, ranks);
    slot->planned = event_create(device, false);
}

static void close_slot(Slot *slot) {
    void *memories[] = {slot->index, slot->scales, slot->all_rows, slot->counts, slot->asked_of};
    for (int i = 0; i < COUNT_OF(memories); i++) {
        device_free(memories[i]);
    }
    buffer_free(&slot->batch.buffer);
    buffer_free(&slot->received.buffer);
    replay_release(&slot->plan);
    memory_free(slot->asked_by);
}

static void open_rare_sums(Embedding *embedding) {
    int count = embedding->store.rare_rows;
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
    device_upload(device, tables->plan.distinct, embedding->store.keys->base, n * sizeof(Key));
    device_upload(device, tables->plan.runs, runs, n * sizeof(KeyRun));
    device_upload(device, tables->plan.sources, numbers, n * sizeof(int32_t));
    device_upload(device, tables->places, numbers, n * sizeof(int32_t));
    embedding->rare.sums = on_device(embedding, NULL, n * (size_t)(embedding->stride + 1) * 4);
    memory_free(runs);
    memory_free(numbers);
}

Embedding *embedding_create(Comm *comm, Device *device, const EmbeddingOps *ops,
                            const EmbeddingSpec *spec) {
    Embedding *embedding = NEW(Embedding, 1);
    *embedding = (Embedding){.comm = comm,
                             .device = device,
                             .ops = ops,
                             .columns = spec->singles + spec->bags,
                             .stride = features_stride(spec->dim),
                             .staging.kind = MEMORY_PINNED};
    copy_spec(embedding, spec);
    store_open(&embedding->store, device, ops, spec, embedding->tables);
    for (int s = 0; s < PIPELINE_SLOTS; s++) {
        open_slot(embedding, &embedding->slots[s]);
    }
    size_t columns = (size_t)embedding->columns;
    size_t pitch = (size_t)embedding->stride * type_size(spec->feature_type);
    embedding->gradient = on_device(embedding, NULL, (size_t)spec->max_rows * columns * pitch);
    embedding->peer_counts = on_device(embedding, NULL, (size_t)comm->size * sizeof(int64_t));
    embedding->unseen = on_device(embedding, NULL, 2 * columns * sizeof(int64_t));
    embedding->norm = on_device(embedding, NULL, sizeof(ExactSum));
    if (comm->exchanging && embedding->store.rare_rows) {
        open_rare_sums(embedding);
    }
    return embedding;
}

void embedding_destroy(Embedding *embedding) {
    store_close(&embedding->store);
    for (int s = 0; s < PIPELINE_SLOTS; s++) {
        close_slot(&embedding->slots[s]);
    }
    Buffer *buffers[] = {&embedding->work,       &embedding->vectors,
                         &embedding->partials,   &embedding->wire_asked,
                         &embedding->wire_owned, &embedding->wide,
                         &embedding->staging,    &embedding->rare.tables.buffer};
    for (int i = 0; i < COUNT_OF(buffers); i++) {
        buffer_free(buffers[i]);
    }
    void *memories[] = {embedding->tables,      embedding->column_table, embedding->gradient,
                        embedding->peer_counts, embedding->unseen,       embedding->norm,
                        embedding->rare.sums};
    for (int i = 0; i < COUNT_OF(memories); i++) {
        device_free(memories[i]);
    }
    EmbeddingSpec *spec = &embedding->spec;
    for (int t = 0; t < spec->table_count; t++) {
        memory_free(spec->tables[t].name);
    }
    memory_free(spec->tables);
    memory_free(spec->column_table);
    memory_free(spec->parts);
    memory_free(spec->directory);
    memory_free(embedding);
}

EmbeddingStats embedding_stats(const Embedding *embedding) {
    const Store *store = &embedding->store;
    EmbeddingStats stats = store->cache ? cache_stats(store->cache) : (EmbeddingStats){0};
    stats.rows = store->seen->rows - store->rare_rows;
    stats.device_full = store->device_full;
    return stats;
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
