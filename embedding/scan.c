#include "embedding/scan.h"

#include "runtime/base/memory.h"

struct RowScan {
    Store *store;
    int table;
    int64_t next, end; // row numbers, or of a mapped store the entries of its index
    uint64_t *ids;     // pinned
    // By MemoryKind: the number of a piece's rows, and then their places.
    int32_t *places[2];
    char *copied; // pinned: behind a cache, a run of whole rows
    Event *taken; // the device has read the pinned memory
};

int64_t scan_most_rows(EmbeddingTables *tables, int table) {
    Store *store = tables_store_of(tables, table);
    return store->mapped ? (int64_t)store->index.size : store_counters(store).rows;
}

RowScan *scan_open(EmbeddingTables *tables, Device *device, int table, int most) {
    Store *store = tables_store_of(tables, table);
    size_t count = (size_t)most, copied = store->cache ? count * (size_t)store->format.bytes : 0;
    size_t id_bytes = count * sizeof(uint64_t), place_bytes = (count + 1) * sizeof(int32_t);
    const char *purpose = "a piece of a table";
    char *pinned = device_alloc(device, MEMORY_PINNED, copied + id_bytes + place_bytes, purpose);
    RowScan *scan = NEW(RowScan, 1);
    *scan = (RowScan){.store = store,
                      .table = table,
                      .next = store->mapped ? 0 : store->rare_rows,
                      .end = scan_most_rows(tables, table),
                      .copied = pinned,
                      .ids = (uint64_t *)(pinned + copied),
                      .places = {device_alloc(device, MEMORY_DEVICE, place_bytes, purpose),
                                 (int32_t *)(pinned + copied + id_bytes)},
                      .taken = event_create(device, false)};
    return scan;
}

static Entry entry_at(const Store *store, int64_t at) {
    if (store->mapped) {
        return store->index.entries[at];
    }
    Key key = ((const Key *)store->keys->base)[at];
    return (Entry){.id = key.id, .table_plus_1 = key.table + 1, .row = (int32_t)at};
}

// Behind a cache, a piece lies within `count` row numbers, and its places count from the first.
static int list_rows(RowScan *scan, int count) {
    const Store *store = scan->store;
    int32_t *places = scan->places[MEMORY_PINNED] + 1, first = 0;
    int found = 0;
    for (; scan->next < scan->end && found < count; scan->next++) {
        Entry entry = entry_at(store, scan->next);
        if (entry.table_plus_1 != scan->table + 1) {
            continue;
        }
        first = store->cache && found == 0 ? entry.row : first;
        if (store->cache && entry.row - first >= count) {
            break;
        }
        scan->ids[found] = entry.id;
        places[found++] = entry.row - first;
    }
    if (store->cache && found > 0) {
        device_drain(store->device);
        store_copy(scan->store, first, places[found - 1] + 1, scan->copied, false);
    }
    return found;
}

int scan_next(RowScan *scan, Stream *stream, int count, uint64_t *ids, float *vectors) {
    const Store *store = scan->store;
    event_sync(stream->device, scan->taken);
    int found = *scan->places[MEMORY_PINNED] = list_rows(scan, count);
    if (found == 0) {
        return 0;
    }
    int32_t *places = scan->places[MEMORY_DEVICE];
    stream_copy(stream, ids, scan->ids, (size_t)found * sizeof *ids);
    stream_copy(stream, places, scan->places[MEMORY_PINNED], ((size_t)found + 1) * sizeof *places);
    GatherArgs args = {
        .from = {.base = scan->copied, .pitch = store->format.bytes, .type = store->row_type},
        .to = {.pitch = store->format.shape.stride * (int)sizeof *vectors, .type = TYPE_F32},
        .index = places + 1,
        .count = places,
        .most = found,
        .shape = store->format.shape};
    args.to.base = (char *)vectors;
    if (store->cache && store->row_type == TYPE_I8) {
        store->ops->gather_int8(stream,
                                &(GatherInt8Args){.gather = args, .rows.dim = args.shape.dim});
    } else if (store->cache) {
        store->ops->gather(stream, &args);
    } else {
        store_gather(store, stream, args);
    }
    event_record(scan->taken, stream);
    return found;
}
