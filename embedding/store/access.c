// Reads and writes the rows that a store has, wherever they lie.
#include "embedding/store/cache.h"
#include "embedding/store/mapped.h"

Vectors store_vectors(const Store *store) {
    return (Vectors){
        .base = store->rows->base, .pitch = store->format.bytes, .type = store->row_type};
}

static Int8Rows int8_rows(const Store *store) {
    return (Int8Rows){
        .rare = store->rare, .rare_count = store->rare_rows, .dim = store->format.shape.dim};
}

void store_gather(const Store *store, Stream *stream, GatherArgs args) {
    args.from = store_vectors(store);
    args.shape = store->format.shape;
    if (store->mapped) {
        mapped_gather(store, &args);
    } else if (store->row_type == TYPE_I8) {
        store->ops->gather_int8(stream,
                                &(GatherInt8Args){.gather = args, .rows = int8_rows(store)});
    } else {
        store->ops->gather(stream, &args);
    }
}

void store_pool(const Store *store, Stream *stream, PoolArgs args) {
    args.from = store_vectors(store);
    if (store->mapped) {
        mapped_pool(store, &args);
    } else if (store->row_type == TYPE_I8) {
        store->ops->pool_int8(stream, &(PoolInt8Args){.pool = args, .rows = int8_rows(store)});
    } else {
        store->ops->pool(stream, &args);
    }
}

void store_replace(Store *store, const RowWrites *writes) {
    if (store->cache) {
        cache_replace(store->cache, writes);
    }
    size_t bytes = (size_t)store->format.bytes;
    int count = 0;
    for (int i = 0; i < writes->count; i++) {
        if (writes->numbers[i] >= 0) {
            memmove(writes->rows + (size_t)count * bytes, writes->rows + (size_t)i * bytes, bytes);
            writes->moves[count++].slot = writes->numbers[i];
        }
    }
    store->ops->move_rows(store->device->setup, &(MoveRowsArgs){.cache = store_vectors(store),
                                                                .packed = writes->rows,
                                                                .moves = writes->moves,
                                                                .count = count,
                                                                .into_cache = true});
    device_drain(store->device);
}

void store_copy(Store *store, int64_t first, int64_t count, char *rows, bool writing) {
    size_t bytes = (size_t)(count * store->format.bytes);
    if (store->cache && first >= store->rare_rows) {
        cache_copy(store->cache, first, count, rows, writing);
    } else if (writing) {
        device_upload(store->device, vector_at(store_vectors(store), first), rows, bytes);
    } else {
        device_download(store->device, rows, vector_at(store_vectors(store), first), bytes);
    }
}
