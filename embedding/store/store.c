#include "embedding/store/store.h"

#include "embedding/store/cache.h"
#include "embedding/store/cache_shares.h"
#include "runtime/base/memory.h"
#include "runtime/base/pages.h"

RowFormat store_row_format(const EmbeddingSpec *spec, const RowSpec *row) {
    VectorShape shape = {
        .dim = row->width, .stride = features_stride(row->width), .parts = row->part_count};
    REQUIRE(row->width <= EMBEDDING_MAX_DIM && row->part_count <= EMBEDDING_MAX_PARTS);
    for (int part = 0, end = 0; part < shape.parts; part++) {
        end += row->parts[part];
        shape.part_end[part] = part + 1 < shape.parts ? end : shape.stride;
    }
    RowFormat format = {.shape = shape,
                        .optimizer = row->optimizer.kind,
                        .state_offset = shape.stride * (int)type_size(spec->row_type)};
    int floats = spec->row_type == TYPE_I8 ? 2
                 : format.optimizer == OPTIMIZER_ROWWISE_ADAGRAD
                     ? shape.parts
                     : optimizer_state_count(format.optimizer) * shape.stride;
    int end = format.state_offset + 4 * floats;
    format.stamp_offset = spec->l2 > 0 ? end : 0;
    format.bytes = (int)round_up(end + (spec->l2 > 0 ? 4 : 0), 16);
    return format;
}

// An index grows when it is 70% full, to half full, so its size follows the keys closely.
int64_t store_index_size(int64_t keys) {
    return MIN(MAX(2 * keys, 1024), INT32_MAX - 2);
}

// Runs `rehash` on the store's index, and publishes the new count of entries.
static void rehash(Store *store, Stream *stream, RehashArgs args) {
    args.from = store->index;
    args.counters = store->counters;
    stream_fill(stream, &store->counters->entries, 0, 2 * sizeof(int32_t)); // and `removed`
    store->ops->rehash(stream, &args);
    store_publish(store, stream);
}

static bool rebuild_index(Store *store, Stream *stream, int64_t keys, const TableRules *rules) {
    Index grown = {.size = (uint32_t)store_index_size(keys)};
    grown.entries = device_try_alloc(store->device, MEMORY_DEVICE, grown.size * sizeof(Entry));
    if (!grown.entries) {
        store->stats.device_full = store->cache != NULL;
        return false;
    }
    rehash(store, stream, (RehashArgs){.to = grown, .rules = rules});
    device_free(store->index.entries);
    store->index = grown;
    if (store->rare_rows) { // plans then read the index
        device_forget_graphs(store->device);
    }
    return true;
}

static bool fit_index(Store *store, Stream *stream, Counters counters, int64_t more) {
    int64_t entries = counters.entries + more, keys = entries - counters.removed;
    return keys <= STORE_MAX_ROWS &&
           (!store_index_is_crowded(store, entries) || rebuild_index(store, stream, keys, NULL));
}

static bool fit_rows(Store *store, Stream *stream, int64_t rows) {
    return rows <= STORE_MAX_ROWS &&
           region_grow(store->device, store->keys, (size_t)rows * sizeof(Key)) &&
           (!store_evicts(store) ||
            (region_grow(store->device, store->used_keys, (size_t)rows * sizeof(Key)) &&
             region_grow(store->device, store->steps, (size_t)rows * sizeof(int32_t)))) &&
           (store->cache ? cache_fit(store->cache, stream, rows)
                         : region_grow(store->device, store->rows,
                                       (size_t)rows * (size_t)store->format.bytes));
}

// The bytes of rows that the stores may still take.
static int64_t room_left(const Stores *all) {
    int64_t room = all->most_bytes ? (int64_t)all->most_bytes : INT64_MAX;
    for (Store *store = all->items; all->most_bytes && store < all->items + all->count; store++) {
        room -= (int64_t)store_counters(store).rows * store->format.bytes;
    }
    return room;
}

static void init_rows(Store *store, Stream *stream, const KeyList *list, int32_t first_row,
                      int64_t step) {
    store->ops->init_rows(stream, &(InitRowsArgs){.list = *list,
                                                  .first_row = first_row,
                                                  .rules = store->rules,
                                                  .format = store->format,
                                                  .store = store_vectors(store),
                                                  .key_of_row = (Key *)store->keys->base,
                                                  .uses = store_uses(store),
                                                  .step = (int32_t)step,
                                                  .counters = store->counters});
}

__attribute__((noreturn)) static void fail_full(const Store *store) {
    fail(EXIT_ERROR, "the embedding store has no room for the model's rows: %s",
         store->stats.device_full
             ? "the device is full; lower embedding.cache_mb, or use more ranks"
         : store->all->most_bytes ? "raise embedding.store_mb, or use more ranks"
         : store->cache ? "set embedding.store to disk, on a disk with room, or use more ranks"
                        : "set embedding.store to host or disk, or use more ranks");
}

static void create_rare_rows(Store *store) {
    Device *device = store->device;
    size_t count = (size_t)store->rare_rows;
    Key *keys = device_alloc(device, MEMORY_PINNED, count * (sizeof(Key) + 4), "rare rows");
    int32_t *rows = (int32_t *)(keys + count);
    for (int table = 0; table < store->rare_rows; table++) {
        keys[table] = (Key){.id = (uint64_t)table, .table = TABLE_RARE};
        rows[table] = table;
    }
    if (room_left(store->all) < 0 || !fit_rows(store, device->setup, store->rare_rows)) {
        fail_full(store);
    }
    KeyList list = {.keys = keys, .most = store->rare_rows, .rows = rows, .places = rows};
    if (store->row_type == TYPE_I8) {
        store->rare = (Vectors){.pitch = store->format.shape.stride * 4, .type = TYPE_F32};
        store->rare.base =
            device_alloc(device, MEMORY_DEVICE, count * (size_t)store->rare.pitch, "rare rows");
    } else {
        init_rows(store, device->setup, &list, 0, 0);
    }
    device_free(keys);
}

// A store's arrays reserve addresses for this many rows. All stores' rows together get as many as
// one array may.
static size_t addressable_rows(const Stores *all) {
    size_t bytes = MIN(pages_most_reserved(), (size_t)MIN(4 * all->engines, 32) << 40);
    return MIN(bytes / all->row_bytes, STORE_MAX_ROWS);
}

void stores_add(Stores *all, Device *device, const EmbeddingOps *ops, const EmbeddingSpec *spec,
                const RowSpec *row, const TableRules *rules) {
    Store *store = &all->items[all->count++];
    *store = (Store){.all = all,
                     .device = device,
                     .ops = ops,
                     .rules = rules,
                     .format = store_row_format(spec, row),
                     .row_type = spec->row_type,
                     .rare_rows = spec->min_count > 1 ? spec->table_count : 0};
    size_t most_rows = addressable_rows(all);
    store->rows = region_reserve(device, MEMORY_DEVICE, most_rows * (size_t)store->format.bytes);
    store->keys = region_reserve(device, MEMORY_PINNED, most_rows * sizeof(Key));
    store->counter_bytes = sizeof(Counters);
    if (spec_evicts(spec)) {
        store->used_keys = region_reserve(device, MEMORY_DEVICE, most_rows * sizeof(Key));
        store->steps = region_reserve(device, MEMORY_DEVICE, most_rows * sizeof(int32_t));
        store->counter_bytes += (size_t)spec->table_count * sizeof(int32_t);
    }
    store->index.size = (uint32_t)store_index_size(0);
    store->index.entries =
        device_alloc(device, MEMORY_DEVICE, store->index.size * sizeof(Entry), "the index");
    store->counters = device_alloc(device, MEMORY_DEVICE, store->counter_bytes, "counters");
    store->seen = device_alloc(device, MEMORY_PINNED, store->counter_bytes, "counters");
    *store->seen = (Counters){.rows = store->rare_rows, .filled = store->rare_rows};
    device_upload(device, store->counters, store->seen, sizeof(Counters));
    store->counted = event_create(device, false);
    store->cache = spec->store == STORE_DEVICE ? NULL : cache_open(store, spec, most_rows);
    if (store->rare_rows) {
        create_rare_rows(store);
    }
}

void store_publish(Store *store, Stream *stream) {
    stream_copy(stream, store->seen, store->counters, store->counter_bytes);
    event_record(store->counted, stream);
}

Counters store_counters(Store *store) {
    event_sync(store->device, store->counted);
    return *store->seen;
}

int32_t store_table_rows(const Store *store, int table) {
    return store_evicts(store) ? counters_table_rows(store->seen)[table] : 0;
}

EmbeddingStats store_stats(const Store *store) {
    EmbeddingStats stats = store->stats;
    stats.rows.held = store->seen->rows - store->rare_rows;
    stats.rows.evicted += store->seen->renewed;
    stats.rows.made = stats.rows.held + stats.rows.evicted - store->imported;
    return stats;
}

static LookupArgs lookup_args(const Store *store, const KeyList *list) {
    return (LookupArgs){.index = store->index, .list = *list, .counters = store->counters};
}

// Room is made as if every key were new. Only where that fails, or `room` is given and so is short,
// does the host wait for the count. It takes the new rows' bytes off `room`.
static bool find(Store *store, Stream *stream, const KeyList *list, EmbeddingMode mode,
                 int64_t *room) {
    Counters before = store_counters(store);
    if (mode != EMBEDDING_SCORE && !fit_index(store, stream, before, list->most)) {
        return false;
    }
    bool roomy = mode != EMBEDDING_TRAIN ||
                 (!room && fit_rows(store, stream, (int64_t)before.rows + list->most));
    if (!roomy) {
        stream_fill(stream, &store->counters->missing, 0, sizeof(int32_t));
    }
    LookupArgs lookup = lookup_args(store, list);
    store->ops->lookup(stream, &lookup);
    if (roomy) {
        return true;
    }
    store_publish(store, stream);
    int64_t missing = store_counters(store).missing;
    if (room) {
        *room -= missing * store->format.bytes;
    }
    return (!room || *room >= 0) && fit_rows(store, stream, before.rows + missing);
}

bool stores_find(Stores *all, Stream *stream, const KeyList *lists, EmbeddingMode mode) {
    if (all->items->cache && mode != EMBEDDING_COUNT) {
        caches_share(all, lists, mode == EMBEDDING_TRAIN);
    }
    if (all->least_cache_bytes > 0) {
        return false;
    }
    int64_t room = room_left(all), most = 0;
    for (int i = 0; i < all->count; i++) {
        most += (int64_t)lists[i].most * all->items[i].format.bytes;
    }
    for (int i = 0; i < all->count; i++) {
        Store *store = &all->items[i];
        if (store_takes_part(store, mode) &&
            !find(store, stream, &lists[i], mode, most > room ? &room : NULL)) {
            return false;
        }
    }
    return true;
}

void store_place(Store *store, Stream *stream, const KeyList *list, EmbeddingMode mode,
                 int64_t step) {
    int32_t first_new = store_counters(store).rows;
    if (mode != EMBEDDING_SCORE) {
        Creation creation = mode == EMBEDDING_TRAIN ? CREATE_ROWS : CREATE_ENTRIES;
        store->ops->create(stream,
                           &(CreateArgs){.lookup = lookup_args(store, list), .creation = creation});
    }
    if (store->cache && mode != EMBEDDING_COUNT) {
        cache_serve(store->cache, stream, list, mode == EMBEDDING_TRAIN, first_new);
    }
    if (mode == EMBEDDING_TRAIN) {
        init_rows(store, stream, list, first_new, step);
    }
    store_publish(store, stream);
}

void store_drop_rare(Store *store) {
    Stream *stream = store->device->setup;
    device_drain(store->device);
    rehash(store, stream, (RehashArgs){.rules = store->rules, .count_only = true});
    if (!rebuild_index(store, stream, store_counters(store).entries, store->rules)) {
        fail_full(store);
    }
}

int64_t store_enter(Store *store, const Key *keys, int count, Creation creation) {
    Device *device = store->device;
    Stream *stream = device->setup;
    device_drain(device);
    Counters before = store_counters(store);
    bool imported = creation == CREATE_IMPORTED;
    if (!fit_index(store, stream, before, count) ||
        (imported && ((int64_t)count * store->format.bytes > room_left(store->all) ||
                      !fit_rows(store, stream, (int64_t)before.rows + count)))) {
        fail_full(store);
    }
    size_t bytes = (size_t)count * sizeof(Key);
    Key *staged = device_alloc(device, MEMORY_DEVICE, bytes + (size_t)count * 4, "imported keys");
    device_upload(device, staged, keys, bytes);
    KeyList list = {.keys = staged, .most = count, .rows = (int32_t *)(staged + count)};
    LookupArgs lookup = lookup_args(store, &list);
    store->ops->lookup(stream, &lookup);
    store->ops->create(
        stream, &(CreateArgs){.lookup = lookup, .creation = creation, .first_row = before.rows});
    store->ops->lookup(stream, &lookup); // a repeated key now finds another's row
    store_publish(store, stream);
    AUTO_FREE int32_t *rows = NEW(int32_t, count);
    device_download(device, rows, list.rows, (size_t)count * 4);
    device_free(staged);
    store->imported += imported ? count : 0;
    int64_t repeated = -1;
    for (int i = 0; imported && i < count; i++) {
        ((Key *)store->keys->base)[before.rows + i] = keys[i];
        repeated = rows[i] == before.rows + i ? repeated : i;
    }
    return repeated;
}

void stores_reserve(Stores *all, const StoreGrowth *growth) {
    int64_t bytes = 0;
    for (int i = 0; i < all->count; i++) {
        bytes += growth[i].rows * all->items[i].format.bytes;
    }
    for (int i = 0; i < all->count; i++) {
        Store *store = &all->items[i];
        Counters before = store_counters(store);
        if (bytes > room_left(all) ||
            !fit_index(store, store->device->setup, before, growth[i].keys) ||
            !fit_rows(store, store->device->setup, before.rows + MAX(growth[i].rows, 0))) {
            fail_full(store);
        }
    }
}
