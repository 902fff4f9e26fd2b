// New rows are written where no key leads, so that scorers wait only while the index changes.
#include "embedding/store/mapped.h"

#include "embedding/ops/kernels/index.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"

enum { BLOCK = MAPPED_BLOCK_ROWS, AHEAD = 16, TICK_ROWS = 1 << 16 };

// A block of the store's own has its weights, and with TYPE_I8 then the scales and the offsets. The
// blocks follow the rare rows.
static size_t own_block_start(const Store *store, int64_t row) {
    size_t row_bytes = mapped_row_bytes(store) + (store->row_type == TYPE_I8 ? 8 : 0);
    return (size_t)round_up((int64_t)store->rare_rows * store->format.bytes, 64) +
           (size_t)(row - store->mapped->first_own) / BLOCK * BLOCK * row_bytes;
}

static char *own_weights(const Store *store, int32_t row) {
    return store->rows->base + own_block_start(store, row);
}

static float *own_scales(const Store *store, int32_t row) {
    return (float *)(own_weights(store, row) + BLOCK * mapped_row_bytes(store));
}

static void fit_own_rows(Store *store, int count) {
    Mapped *mapped = store->mapped;
    int64_t end = mapped->end + round_up(MAX(count - mapped->unused_count, 0), BLOCK);
    if (end > STORE_MAX_ROWS ||
        !region_grow(store->device, store->rows, own_block_start(store, end))) {
        fail(EXIT_ERROR, "the embedding store has no room in memory for %d more rows", count);
    }
    mapped->unused =
        memory_resize(mapped->unused, (size_t)(end - mapped->first_own), sizeof(int32_t));
    for (int32_t row = (int32_t)end - 1; row >= mapped->end; row--) {
        mapped->unused[mapped->unused_count++] = row;
    }
    mapped->end = (int32_t)end;
}

static void free_index(void *change, UNUSED void *unused) {
    device_free(((MappedChange *)change)->index.entries);
}

static void grow_index(MappedChange *change, int64_t keys) {
    Store *store = change->store;
    scope_hold(scope_current(), free_index, change, NULL);
    change->index.size = (uint32_t)store_index_size(keys);
    change->index.entries =
        device_alloc(store->device, MEMORY_DEVICE, change->index.size * sizeof(Entry), "the index");
    RehashArgs args = {.from = store->index, .to = change->index, .counters = &(Counters){0}};
    store->ops->rehash(store->device->setup, &args);
}

void mapped_begin_change(MappedChange *change, int added) {
    Store *store = change->store;
    const Mapped *mapped = store->mapped;
    fit_own_rows(store, change->changed);
    change->rows = NEW(int32_t, change->changed);
    for (int i = 0; i < change->changed; i++) {
        change->rows[i] = mapped->unused[mapped->unused_count - 1 - i];
    }
    int64_t keys = mapped->keys - change->evicted + added;
    if (store_index_is_crowded(store, keys)) {
        grow_index(change, keys);
    }
}

void mapped_stage(MappedChange *change, const TableRows *rows) {
    const Store *store = change->store;
    size_t bytes = mapped_row_bytes(store);
    for (int64_t i = 0; i < rows->count; i++) {
        int32_t row = change->rows[change->staged++], within = row % BLOCK;
        memcpy(own_weights(store, row) + (size_t)within * bytes, rows->weights + (size_t)i * bytes,
               bytes);
        if (rows->scales) {
            own_scales(store, row)[within] = rows->scales[i];
            own_scales(store, row)[BLOCK + within] = rows->offsets[i];
        }
        if (i % TICK_ROWS == 0) {
            heartbeat_tick();
        }
    }
}

void mapped_reserve(Store *store) {
    Mapped *mapped = store->mapped;
    size_t blocks = (size_t)mapped->end / BLOCK;
    mapped->weights = memory_resize(mapped->weights, blocks, sizeof *mapped->weights);
    mapped->scales = memory_resize(mapped->scales, blocks, sizeof *mapped->scales);
    mapped->offsets = memory_resize(mapped->offsets, blocks, sizeof *mapped->offsets);
    for (int32_t row = mapped->first_own; row < mapped->end; row += BLOCK) {
        mapped->weights[row / BLOCK] = own_weights(store, row);
        mapped->scales[row / BLOCK] = own_scales(store, row);
        mapped->offsets[row / BLOCK] = own_scales(store, row) + BLOCK;
    }
}

// The entry that has key i of `count`, or the empty one at which its search ends.
static uint32_t find_entry(Index index, const Key *keys, int i, int count) {
    __builtin_prefetch(
        &index.entries[key_hash(keys[MIN(i + AHEAD, count - 1)], HASH_INDEX, index.size)], 1);
    uint32_t at = key_hash(keys[i], HASH_INDEX, index.size);
    for (int32_t row; !probe_ends(index.entries[at], at, keys[i], &row);) {
        at = index_after(index, at, 1);
    }
    return at;
}

// Later entries move up where their searches pass the gap, so a live index never needs a rebuild.
// Eviction, which removes keys on many threads at once, can only mark them.
static void remove_entry(Index index, uint32_t gap) {
    for (uint32_t at = index_after(index, gap, 1); index.entries[at].table_plus_1;
         at = index_after(index, at, 1)) {
        Entry entry = index.entries[at];
        uint32_t home = key_hash((Key){.id = entry.id, .table = entry.table_plus_1 - 1}, HASH_INDEX,
                                 index.size);
        if (gap < at ? home <= gap || home > at : home <= gap && home > at) {
            index.entries[gap] = entry;
            gap = at;
        }
    }
    index.entries[gap] = (Entry){0};
}

void mapped_commit(MappedChange *change) {
    Store *store = change->store;
    Mapped *mapped = store->mapped;
    Index index = change->index.entries ? change->index : store->index;
    change->index = change->index.entries ? store->index : change->index;
    store->index = index;
    mapped->unused_count -= change->changed;
    for (int i = 0, count = change->evicted + change->changed; i < count; i++) {
        Key key = change->keys[i];
        uint32_t at = find_entry(index, change->keys, i, count);
        Entry old = index.entries[at];
        if (old.table_plus_1 && old.row >= mapped->first_own) {
            mapped->unused[mapped->unused_count++] = old.row;
        }
        mapped->keys += (i >= change->evicted) - (old.table_plus_1 != 0);
        if (i < change->evicted) {
            remove_entry(index, at);
        } else {
            index.entries[at] = (Entry){.id = key.id,
                                        .table_plus_1 = key.table + 1,
                                        .row = change->rows[i - change->evicted]};
        }
    }
}
