#include "embedding/footprint.h"

#include "embedding/engine.h"
#include "embedding/store/removal.h"
#include "runtime/base/memory.h"
#include "runtime/base/pages.h"

static int64_t region_bytes(int64_t bytes) {
    return round_up(bytes + MIN(bytes / 32, 1 << 29), HUGE_PAGE_BYTES);
}

// What a buffer that may grow takes at first.
static int64_t with_margin(int64_t count) {
    return count + count / 16;
}

static int64_t buffer_bytes(const EngineSpec *own, const EmbeddingLoad *load, int ranks) {
    const EmbeddingSpec *spec = &own->spec;
    BatchSize batch = {.capacity = (int)with_margin(load->ids),
                       .asked = load->distinct,
                       .leading =
                           spec->list_count
                               ? load->distinct
                               : MIN(load->distinct, (int64_t)spec->max_samples * spec->singles),
                       .owned = load->distinct};
    EngineBytes bytes = engine_bytes(own, ranks > 1, batch);
    size_t plans = key_plan_bytes(batch.capacity) +
                   (ranks > 1 ? key_plan_bytes((int)with_margin(batch.owned)) : 0);
    size_t growing = PIPELINE_SLOTS * plans + bytes.work + bytes.partials + bytes.vectors +
                     bytes.wire_asked + bytes.wire_owned + bytes.wide;
    return (int64_t)(bytes.gradient + PIPELINE_SLOTS * (bytes.index + bytes.token_index +
                                                        bytes.scales + bytes.bag_places)) +
           with_margin((int64_t)growing);
}

// Room is made before a batch's new keys are known.
static int64_t rows_with_room(const EmbeddingLoad *load) {
    return load->rows + load->distinct;
}

// A cache holds the fraction `cached` of its rows.
static void add_engine(EmbeddingFootprint *sum, const EngineSpec *own, const EmbeddingLoad *load,
                       int ranks, double cached) {
    const EmbeddingSpec *spec = &own->spec;
    int64_t rows = rows_with_room(load), row_bytes = store_row_format(spec, own->row).bytes;
    int64_t bytes = region_bytes(rows * row_bytes);
    sum->index += store_index_size(rows) * (int64_t)sizeof(Entry);
    if (spec_evicts(spec)) {
        // An index is built anew, beside the old, while the rows are at their most.
        sum->index += store_index_size(rows) * (int64_t)sizeof(Entry) +
                      region_bytes(rows * (int64_t)sizeof(Key)) +
                      region_bytes(rows * (int64_t)sizeof(int32_t));
        sum->buffers += with_margin(store_removal_bytes(rows));
    }
    sum->buffers += buffer_bytes(own, load, ranks);
    sum->pinned += region_bytes(rows * (int64_t)sizeof(Key));
    if (spec->store == STORE_DEVICE) {
        sum->device_rows += bytes;
    } else {
        int64_t slots = (int64_t)(cached * (double)rows);
        int64_t moving = slots < rows ? load->distinct * row_bytes / 2 : 0;
        sum->device_rows += region_bytes(slots * row_bytes);
        sum->index += region_bytes(rows * 4) + region_bytes(slots * (int64_t)sizeof(CacheSlot));
        sum->buffers += 2 * moving;
        sum->pinned += 2 * moving;
        *(spec->store == STORE_HOST ? &sum->host_rows : &sum->disk_rows) += bytes;
    }
    int64_t per_key = (int64_t)sizeof(Key) + 2L * engine_pitch(own, spec->exchange_type);
    int64_t rare = spec->min_count > 1 ? 4 * (int64_t)rare_sums_count(own) : 0;
    sum->exchanged +=
        load->distinct * per_key * (ranks - 1) / ranks + collective_all_reduce_bytes(rare, ranks);
}

EmbeddingFootprint embedding_footprint(const EmbeddingSpec *spec, const EmbeddingLoad *loads,
                                       int ranks) {
    AUTO_SCOPE;
    double bytes = 0;
    for (int e = 0; e < spec->engine_count; e++) {
        bytes += (double)rows_with_room(&loads[e]) *
                 store_row_format(spec, spec_engine_row(spec, e)).bytes;
    }
    double cached = fmin((double)spec->cache_bytes / fmax(bytes, 1), 1);
    EmbeddingFootprint sum = {0};
    for (int e = 0; e < spec->engine_count; e++) {
        EngineSpec own = engine_spec(spec, e);
        add_engine(&sum, &own, &loads[e], ranks, cached);
    }
    return sum;
}
