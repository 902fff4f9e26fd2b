#include "embedding/footprint.h"

#include "embedding/engine.h"
#include "runtime/base/pages.h"

static int64_t region_bytes(int64_t bytes) {
    return round_up(bytes + MIN(bytes / 32, 1 << 29), HUGE_PAGE_BYTES);
}

// What a buffer that may grow takes at first.
static int64_t with_margin(int64_t count) {
    return count + count / 16;
}

static int64_t buffer_bytes(const EmbeddingSpec *spec, const EmbeddingLoad *load) {
    BatchSize batch = {.capacity = (int)with_margin(load->ids),
                       .asked = load->distinct,
                       .leading = MIN(load->distinct, (int64_t)spec->max_samples * spec->singles),
                       .owned = load->distinct};
    EngineBytes bytes = engine_bytes(spec, load->ranks > 1, batch);
    size_t plans = key_plan_bytes(batch.capacity) +
                   (load->ranks > 1 ? key_plan_bytes((int)with_margin(batch.owned)) : 0);
    size_t growing = PIPELINE_SLOTS * plans + bytes.work + bytes.partials + bytes.vectors +
                     bytes.wire_asked + bytes.wire_owned + bytes.wide;
    return (int64_t)(bytes.gradient + PIPELINE_SLOTS * (bytes.index + bytes.scales)) +
           with_margin((int64_t)growing);
}

EmbeddingFootprint embedding_footprint(const EmbeddingSpec *spec, const EmbeddingLoad *load) {
    RowFormat format = store_row_format(spec);
    int64_t rows = load->rows + load->distinct; // room is made before a batch's new keys are known
    int64_t bytes = region_bytes(rows * format.bytes);
    EmbeddingFootprint footprint = {
        .row_bytes = format.bytes,
        .device_rows = bytes,
        .index = store_index_size(rows) * (int64_t)sizeof(Entry),
        .buffers = buffer_bytes(spec, load),
        .pinned = region_bytes(rows * (int64_t)sizeof(Key)),
    };
    if (spec->store != STORE_DEVICE) {
        int64_t slots = MIN(rows, (int64_t)spec->cache_bytes / format.bytes);
        int64_t moving = slots < rows ? load->distinct * format.bytes / 2 : 0;
        footprint.device_rows = region_bytes(slots * format.bytes);
        footprint.index +=
            region_bytes(rows * 4) + region_bytes(slots * (int64_t)sizeof(CacheSlot));
        footprint.buffers += 2 * moving;
        footprint.pinned += 2 * moving;
        *(spec->store == STORE_HOST ? &footprint.host_rows : &footprint.disk_rows) = bytes;
    }
    int64_t per_key = (int64_t)sizeof(Key) + 2L * engine_pitch(spec, spec->exchange_type);
    int64_t rare = spec->min_count > 1 ? 4 * (int64_t)rare_sums_count(spec) : 0;
    footprint.exchanged = load->distinct * per_key * (load->ranks - 1) / load->ranks +
                          collective_all_reduce_bytes(rare, load->ranks);
    return footprint;
}
