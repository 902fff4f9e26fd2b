#include "embedding/store/removal.h"

#include "embedding/store/cache.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"
#include "runtime/base/thread_loop.h"

enum { ROWS_AT_A_TIME = 1 << 20 };

// Room for a list of rows and for as many moves, by MemoryKind.
typedef struct Lists {
    int most;
    int32_t *rows[2];
    Move *moves[2];
} Lists;

static int list_length(int64_t rows) {
    int length = 1024;
    while (length < MIN(rows, ROWS_AT_A_TIME)) {
        length *= 2;
    }
    return length;
}

int64_t store_removal_bytes(int64_t rows) {
    return list_length(rows) * (int64_t)(sizeof(Move) + sizeof(int32_t));
}

static Lists fit_lists(Store *store, int64_t rows) {
    Lists lists = {.most = list_length(rows)};
    for (MemoryKind kind = MEMORY_DEVICE; kind <= MEMORY_PINNED; kind++) {
        store->all->removal[kind].kind = kind;
        lists.moves[kind] = buffer_fit(store->device, &store->all->removal[kind],
                                       (size_t)store_removal_bytes(rows), "evicted rows");
        lists.rows[kind] = (int32_t *)(lists.moves[kind] + lists.most);
    }
    return lists;
}

// Row end + i goes to moves[i], or stays if it is removed itself.
static void plan_moves(const int32_t *rows, int count, int32_t end, Move *moves) {
    memset(moves, 0xff, (size_t)count * sizeof *moves);
    for (int i = 0; i < count; i++) {
        if (rows[i] >= end) {
            moves[rows[i] - end] = (Move){.row = rows[i], .slot = rows[i]};
        }
    }
    for (int i = 0, next = 0; i < count; i++) {
        if (rows[i] < end) {
            while (moves[next].row >= 0) {
                next++;
            }
            moves[next] = (Move){.row = rows[i], .slot = rows[i]};
        }
    }
}

// The device reads these keys only where the store has no `uses`.
static void move_keys(Store *store, int32_t end, const Move *moves, int count) {
    if (!store_evicts(store)) {
        device_drain(store->device);
    }
    Key *keys = (Key *)store->keys->base;
    THREADS_IF(
        count > 8192, for (int i = 0; i < count; i++) { keys[moves[i].row] = keys[end + i]; })
}

// Both lists have the rows' numbers.
static void remove_rows(Store *store, const Lists *lists, int count, const TableRules *rules) {
    Stream *stream = store->device->setup;
    int32_t end = store_counters(store).rows - count;
    RemovalArgs args = {.count = count,
                        .end = end,
                        .rows = lists->rows[MEMORY_DEVICE],
                        .moves = lists->moves[MEMORY_DEVICE],
                        .index = store->index,
                        .rules = rules,
                        .key_of_row = (Key *)store->keys->base,
                        .uses = store_uses(store),
                        .counters = store->counters};
    if (store->cache) {
        cache_write_back(store->cache);
        cache_maps(store->cache, &args.slot_of_row, &args.slots);
    }
    store->ops->forget_rows(stream, &args);
    plan_moves(lists->rows[MEMORY_PINNED], count, end, lists->moves[MEMORY_PINNED]);
    stream_copy(stream, lists->moves[MEMORY_DEVICE], lists->moves[MEMORY_PINNED],
                (size_t)count * sizeof(Move));
    store->ops->renumber_rows(stream, &args);
    if (store->cache) {
        cache_move_stored(store->cache, end, lists->moves[MEMORY_PINNED], count);
    } else {
        store->ops->move_rows(stream,
                              &(MoveRowsArgs){.cache = store_vectors(store),
                                              .packed = vector_at(store_vectors(store), end),
                                              .moves = args.moves,
                                              .count = count,
                                              .into_cache = true});
    }
    move_keys(store, end, lists->moves[MEMORY_PINNED], count);
    device_upload(store->device, &store->counters->rows, &end, sizeof end);
    store_publish(store, stream);
    device_drain(store->device);
    store->stats.rows.evicted += count;
    heartbeat_tick();
}

void store_evict(Store *store, const Cutoff *cutoffs) {
    Stream *stream = store->device->setup;
    Lists lists = fit_lists(store, store_counters(store).rows);
    for (int stale = INT32_MAX; stale > lists.most;) {
        stream_fill(stream, &store->counters->stale, 0, sizeof(int32_t));
        store->ops->list_stale(
            stream, &(ListStaleArgs){.uses = store_uses(store),
                                     .first = store->rare_rows,
                                     .count = store_counters(store).rows - store->rare_rows,
                                     .cutoffs = cutoffs,
                                     .rows = lists.rows[MEMORY_DEVICE],
                                     .most = lists.most,
                                     .counters = store->counters});
        store_publish(store, stream);
        stale = store_counters(store).stale;
        int count = MIN(stale, lists.most);
        if (count > 0) {
            device_download(store->device, lists.rows[MEMORY_PINNED], lists.rows[MEMORY_DEVICE],
                            (size_t)count * sizeof(int32_t));
            remove_rows(store, &lists, count, store->rules);
        }
    }
}

void store_remove(Store *store, const Key *keys, int count) {
    Device *device = store->device;
    device_drain(device);
    Lists lists = fit_lists(store, count);
    Key *staged = device_alloc(device, MEMORY_DEVICE, (size_t)lists.most * sizeof(Key), "keys");
    int32_t *rows = lists.rows[MEMORY_PINNED];
    for (int first = 0; first < count; first += lists.most) {
        int some = MIN(lists.most, count - first), found = 0;
        device_upload(device, staged, keys + first, (size_t)some * sizeof(Key));
        store->ops->lookup(device->setup,
                           &(LookupArgs){.index = store->index,
                                         .list = {.keys = staged, .most = some, .rows = rows},
                                         .counters = store->counters});
        device_drain(device);
        for (int i = 0; i < some; i++) {
            rows[found] = rows[i];
            found += rows[i] >= 0;
        }
        if (found > 0) {
            device_upload(device, lists.rows[MEMORY_DEVICE], rows, (size_t)found * sizeof *rows);
            remove_rows(store, &lists, found, NULL);
        }
    }
    device_free(staged);
}
