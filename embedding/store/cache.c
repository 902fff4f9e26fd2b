#include "embedding/store/cache.h"

#include "embedding/store/backing.h"
#include "runtime/base/memory.h"

enum { FETCH_PIECE_BYTES = 8 << 20 };

// Rows being fetched, or being evicted. The arrays are indexed by MemoryKind.
typedef struct RowTraffic {
    Buffer moves[2], rows[2];
    int count;
} RowTraffic;

struct Cache {
    Store *store;
    Backing *backing;
    Region *slot_of_row, *slots;
    int64_t usable; // slots that have memory
    RowTraffic fetched, evicted;
    Stream *uploads; // so that fetches overlap evictions
    Event *evictions_landed;
    bool dirty;
};

Cache *cache_open(Store *store, const EmbeddingSpec *spec, size_t most_rows) {
    Device *device = store->device;
    Cache *cache = NEW(Cache, 1);
    cache->store = store;
    cache->backing = spec->store == STORE_DISK
                         ? backing_open_file(spec->directory, store->format.bytes)
                         : backing_open_memory(store->format.bytes, most_rows);
    cache->slot_of_row = region_reserve(device, MEMORY_DEVICE, most_rows * sizeof(int32_t));
    cache->slots = region_reserve(device, MEMORY_DEVICE, most_rows * sizeof(CacheSlot));
    size_t bytes = spec->engine_count == 1 ? spec->cache_bytes : 0;
    store->share.capacity = (int64_t)MIN(bytes / (size_t)store->format.bytes, STORE_MAX_ROWS);
    for (MemoryKind kind = MEMORY_DEVICE; kind <= MEMORY_PINNED; kind++) {
        cache->fetched.moves[kind].kind = cache->fetched.rows[kind].kind = kind;
    }
    cache->evicted = cache->fetched;
    cache->uploads = stream_create_without_scratch(device, true);
    cache->evictions_landed = event_create(device, false);
    return cache;
}

static bool grow_filled(Cache *cache, Stream *stream, Region *region, size_t bytes, int byte) {
    size_t before = region->committed;
    bool grown = region_grow(cache->store->device, region, bytes);
    stream_fill(stream, region->base + before, byte, region->committed - before);
    return grown;
}

// Slots get their memory as rows appear, so a small model does not pay for a large cache.
static bool fit_slots(Cache *cache, Stream *stream, int64_t rows) {
    Store *store = cache->store;
    size_t slots = (size_t)MIN(rows, store->rare_rows + store->share.capacity);
    bool fits = region_grow(store->device, store->rows, slots * (size_t)store->format.bytes) &&
                grow_filled(cache, stream, cache->slots, slots * sizeof(CacheSlot), 0);
    cache->usable = fits ? MAX(cache->usable, (int64_t)slots) : cache->usable;
    return fits;
}

bool cache_fit(Cache *cache, Stream *stream, int64_t rows) {
    bool on_device =
        fit_slots(cache, stream, rows) &&
        grow_filled(cache, stream, cache->slot_of_row, (size_t)rows * sizeof(int32_t), 0xff);
    cache->store->stats.device_full = !on_device;
    return on_device && backing_fit(cache->backing, rows);
}

static void fit_pair(Cache *cache, Buffer pair[2], size_t bytes) {
    size_t rounded = 4096; // to a power of two, since growing stalls the pipeline
    while (rounded < bytes) {
        rounded *= 2;
    }
    for (MemoryKind kind = MEMORY_DEVICE; kind <= MEMORY_PINNED; kind++) {
        buffer_fit(cache->store->device, &pair[kind], bytes > pair[kind].bytes ? rounded : 0,
                   "rows on their way to and from the cache");
    }
}

static void move_rows(Cache *cache, Stream *stream, const RowTraffic *traffic, bool into_cache) {
    cache->store->ops->move_rows(stream,
                                 &(MoveRowsArgs){.cache = store_vectors(cache->store),
                                                 .packed = traffic->rows[MEMORY_DEVICE].memory,
                                                 .moves = traffic->moves[MEMORY_DEVICE].memory,
                                                 .count = traffic->count,
                                                 .into_cache = into_cache});
}

static void start_eviction(Cache *cache, Stream *stream, int count) {
    RowTraffic *traffic = &cache->evicted;
    size_t bytes = (size_t)count * (size_t)cache->store->format.bytes;
    traffic->count = count;
    fit_pair(cache, traffic->rows, bytes);
    move_rows(cache, stream, traffic, false);
    stream_copy(stream, traffic->rows[MEMORY_PINNED].memory, traffic->rows[MEMORY_DEVICE].memory,
                bytes);
    event_record(cache->evictions_landed, stream);
    cache->store->stats.bytes_written_back += (int64_t)bytes;
}

// No batch fetches a row that it evicts, so this can wait until the next batch.
void cache_write_back(Cache *cache) {
    RowTraffic *traffic = &cache->evicted;
    event_sync(cache->store->device, cache->evictions_landed);
    backing_move(cache->backing, traffic->moves[MEMORY_PINNED].memory, traffic->count,
                 traffic->rows[MEMORY_PINNED].memory, true);
    traffic->count = 0;
}

static void fetch(Cache *cache, Stream *stream, int count) {
    RowTraffic *traffic = &cache->fetched;
    size_t row_bytes = (size_t)cache->store->format.bytes, bytes = (size_t)count * row_bytes;
    traffic->count = count;
    fit_pair(cache, traffic->rows, bytes);
    // One piece crosses to the device while the host gathers the next.
    int piece = (int)MAX(FETCH_PIECE_BYTES / row_bytes, 1);
    for (int first = 0; first < count; first += piece) {
        int some = MIN(piece, count - first);
        size_t offset = (size_t)first * row_bytes;
        char *packed = (char *)traffic->rows[MEMORY_PINNED].memory + offset;
        backing_move(cache->backing, (const Move *)traffic->moves[MEMORY_PINNED].memory + first,
                     some, packed, false);
        stream_copy(cache->uploads, (char *)traffic->rows[MEMORY_DEVICE].memory + offset, packed,
                    (size_t)some * row_bytes);
    }
    stream_follow(stream, cache->uploads);
    move_rows(cache, stream, traffic, true);
    cache->store->stats.bytes_fetched += (int64_t)bytes;
}

void cache_serve(Cache *cache, Stream *stream, const KeyList *list, bool training,
                 int32_t first_new) {
    Store *store = cache->store;
    if (!fit_slots(cache, stream, first_new)) { // in training, cache_fit has done so
        fail(EXIT_ERROR,
             "out of memory for the cache: lower embedding.cache_mb or train.batch_size");
    }
    store->share.batches++;
    Buffer *fetches = cache->fetched.moves, *evictions = cache->evicted.moves;
    fit_pair(cache, fetches, (size_t)list->most * sizeof(Move));
    fit_pair(cache, evictions, (size_t)list->most * sizeof(Move));
    cache->dirty |= training;
    stream_fill(stream, &store->counters->fetches, 0, 2 * sizeof(int32_t));
    store->ops->assign(stream,
                       &(AssignArgs){.list = *list,
                                     .slot_of_row = (int32_t *)cache->slot_of_row->base,
                                     .slots = (CacheSlot *)cache->slots->base,
                                     .fixed = store->rare_rows,
                                     .capacity = (int32_t)cache->usable,
                                     .batch = (int32_t)(store->share.batches + PIPELINE_SLOTS),
                                     .first_new_row = first_new,
                                     .dirty = training,
                                     .fetches = {fetches[0].memory, fetches[1].memory},
                                     .evictions = {evictions[0].memory, evictions[1].memory},
                                     .counters = store->counters});
    store_publish(store, stream);
    Counters counters = store_counters(store);
    start_eviction(cache, stream, counters.evictions);
    fetch(cache, stream, counters.fetches);
    int looked_up = list->most - (counters.rows - first_new);
    store->stats.cache_lookups += looked_up;
    store->stats.cache_hits += looked_up - counters.fetches;
}

// Writes the changed rows back, and keeps them cached.
static void flush(Cache *cache) {
    Device *device = cache->store->device;
    int most = MAX((4 << 20) / cache->store->format.bytes, 1); // the device may be nearly full
    AUTO_FREE CacheSlot *slots = NEW(CacheSlot, most);
    Buffer *moves = cache->evicted.moves;
    cache_write_back(cache);
    for (int64_t first = 0; first < cache->usable; first += most) {
        int count = (int)MIN(most, cache->usable - first), dirty = 0;
        CacheSlot *stored = (CacheSlot *)cache->slots->base + first;
        fit_pair(cache, moves, (size_t)count * sizeof(Move));
        device_download(device, slots, stored, (size_t)count * sizeof(CacheSlot));
        for (int i = 0; i < count; i++) {
            if (slots[i].dirty) {
                ((Move *)moves[MEMORY_PINNED].memory)[dirty++] =
                    (Move){.row = slots[i].row_plus_1 - 1, .slot = (int32_t)first + i};
            }
            slots[i].dirty = 0;
        }
        device_upload(device, stored, slots, (size_t)count * sizeof(CacheSlot));
        stream_copy(device->setup, moves[MEMORY_DEVICE].memory, moves[MEMORY_PINNED].memory,
                    (size_t)dirty * sizeof(Move));
        start_eviction(cache, device->setup, dirty);
        cache_write_back(cache);
    }
    cache->dirty = false;
}

void cache_copy(Cache *cache, int64_t first, int64_t count, char *rows, bool writing) {
    if (!writing && cache->dirty) {
        flush(cache);
    } else if (!writing) {
        cache_write_back(cache);
    }
    backing_copy(cache->backing, first, count, rows, writing);
}

void cache_replace(Cache *cache, const RowWrites *writes) {
    Device *device = cache->store->device;
    for (int i = 0; i < writes->count; i++) {
        writes->moves[i].row = writes->numbers[i];
    }
    backing_move(cache->backing, writes->moves, writes->count, writes->rows, true);
    cache->store->ops->compose(device->setup,
                               &(ComposeArgs){.table = (const int32_t *)cache->slot_of_row->base,
                                              .index = writes->numbers,
                                              .out = writes->numbers,
                                              .count = writes->count});
    device_drain(device);
}

void cache_maps(const Cache *cache, int32_t **slot_of_row, CacheSlot **slots) {
    *slot_of_row = (int32_t *)cache->slot_of_row->base;
    *slots = (CacheSlot *)cache->slots->base;
}

void cache_move_stored(Cache *cache, int64_t first, const Move *moves, int count) {
    int row_bytes = cache->store->format.bytes, most = MIN(FETCH_PIECE_BYTES / row_bytes, count);
    AUTO_FREE char *rows = memory_alloc((size_t)most, (size_t)row_bytes);
    for (int done = 0; done < count; done += most) {
        int some = MIN(most, count - done);
        backing_copy(cache->backing, first + done, some, rows, false);
        backing_move(cache->backing, moves + done, some, rows, true);
    }
}
