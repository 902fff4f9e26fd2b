#include "embedding/footprint.h"

#include "embedding/engine.h"
#include "runtime/base/pages.h"

static int64_t region_bytes(int64_t bytes) {
    return round_up(bytes + MIN(bytes / 32, 1 << 29), HUGE_PAGE_BYTES);
}

static int64_t with_margin(int64_t count) {
    return count + count / 16;
}

static int64_t buffer_bytes(const EmbeddingSpec *spec, const EmbeddingLoad *load,
                            const VectorShape *shape) {
    int64_t pitch = engine_pitch(shape, spec->feature_type);
    int64_t cells = (int64_t)spec->max_rows * (spec->singles + spec->bags);
    int ids = (int)with_margin(load->ids);
    int64_t plans = (int64_t)key_plan_bytes(ids), copied = load->distinct, wire = 0;
    if (load->ranks > 1) {
        plans += (int64_t)key_plan_bytes((int)with_margin(load->distinct));
        wire = 2 * engine_pitch(shape, spec->exchange_type) +
               (spec->exchange_type == TYPE_I8 ? 4 * shape->stride : 0);
    } else if (spec->bags) {
        copied = MIN(copied, (int64_t)spec->max_rows * spec->singles);
    }
    int64_t per_cell = !spec->bags ? 0 : spec->pooling == POOL_MEAN ? 8 : 4;
    return cells * (pitch + PIPELINE_SLOTS * per_cell) +
           with_margin(PIPELINE_SLOTS * plans + 4 * group_work_count(ids) +
                       4L * plan_most_chunks(ids) * shape->stride + load->distinct * wire +
                       ((int64_t)spec->max_rows * spec->bags + copied) * pitch);
}

EmbeddingFootprint embedding_footprint(const EmbeddingSpec *spec, const EmbeddingLoad *load) {
    RowFormat format = store_row_format(spec);
    int64_t rows = load->rows + load->distinct; // room is made before a batch's new keys are known
    int64_t bytes = region_bytes(rows * format.bytes);
    EmbeddingFootprint footprint = {
        .row_bytes = format.bytes,
        .device_rows = bytes,
        .index = store_index_size(rows) * (int64_t)sizeof(Entry),
        .buffers = buffer_bytes(spec, load, &format.shape),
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
    int64_t per_key = (int64_t)sizeof(Key) + 2L * engine_pitch(&format.shape, spec->exchange_type);
    int64_t rare = spec->min_count > 1 ? 4L * spec->table_count * (format.shape.stride + 1) : 0;
    footprint.exchanged = load->distinct * per_key * (load->ranks - 1) / load->ranks +
                          collective_all_reduce_bytes(rare, load->ranks);
    return footprint;
}
