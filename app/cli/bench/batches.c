#include "app/cli/bench/batches.h"

#include "app/cli/bench/bench.h"
#include "data/rows/criteo.h"

uint64_t batches_table_rows(int64_t max_rows, int column) {
    static const int64_t rows[CRITEO_IDS] = {CRITEO_TERABYTE_ROWS};
    return (uint64_t)MIN(rows[column], max_rows);
}

static void *pinned(const Batches *batches, size_t bytes) {
    return device_alloc(batches->session->model->platform->device, MEMORY_PINNED, bytes, "batches");
}

// The first of this rank's rows of a batch; with 1, the first after them.
static int64_t own_row(const Batches *batches, int after) {
    const Model *model = batches->session->model;
    const Comm *comm = model->platform->comm;
    return share_begin(model->layout.net.batch_size, comm->rank + after, comm->size);
}

// Offsets of bags that have Criteo's multi-hot lengths, or one id each.
static int32_t *make_offsets(const Batches *batches, int64_t rows, bool multi_hot) {
    int32_t *offsets = pinned(batches, (size_t)(rows * CRITEO_IDS + 1) * sizeof *offsets);
    for (int64_t bag = 0; bag < rows * CRITEO_IDS; bag++) {
        offsets[bag + 1] = offsets[bag] + (multi_hot ? criteo_bag_lengths[bag % CRITEO_IDS] : 1);
    }
    return offsets;
}

typedef struct Enumeration {
    const Batches *batches;
    Batch ring[PIPELINE_SLOTS];
    int64_t taken;
} Enumeration;

static const Batch *next_in_order(void *context) {
    Enumeration *enumeration = context;
    const Batch *batch = &enumeration->ring[enumeration->taken % PIPELINE_SLOTS];
    int64_t first = enumeration->taken++ * batch->global_rows + own_row(enumeration->batches, 0);
#pragma omp parallel for
    for (int64_t row = 0; row < batch->rows.count; row++) {
        for (int column = 0; column < CRITEO_IDS; column++) {
            batch->rows.sparse[row * CRITEO_IDS + column] =
                MIN((uint64_t)(first + row),
                    batches_table_rows(enumeration->batches->max_rows, column) - 1);
        }
    }
    return batch;
}

void batches_create_rows(const Batches *batches) {
    Model *model = batches->session->model;
    int64_t rows = own_row(batches, 1) - own_row(batches, 0), most = 0;
    for (int column = 0; column < CRITEO_IDS; column++) {
        most = MAX(most, (int64_t)batches_table_rows(batches->max_rows, column));
    }
    size_t ids = (size_t)rows * CRITEO_IDS;
    uint64_t *memory = pinned(batches, PIPELINE_SLOTS * ids * sizeof *memory);
    int32_t *offsets = make_offsets(batches, rows, false);
    Enumeration enumeration = {.batches = batches};
    for (size_t slot = 0; slot < PIPELINE_SLOTS; slot++) {
        // The ids serve as singles or as bags, and no dense value is read.
        enumeration.ring[slot] = (Batch){.rows = {.count = rows,
                                                  .dense = (float *)memory,
                                                  .sparse = memory + slot * ids,
                                                  .bag_offsets = offsets,
                                                  .bag_ids = memory + slot * ids},
                                         .global_rows = model->layout.net.batch_size};
    }
    SessionPass pass = {.mode = EMBEDDING_TRAIN,
                        .feed = {.next = next_in_order, .context = &enumeration},
                        .batches = divide_up(most, model->layout.net.batch_size)};
    if (session_run_pass(batches->session, &pass).store_full) {
        fail(EXIT_ERROR, "the tables do not fit: lower --max-rows, or choose another --store");
    }
    device_free(memory);
    device_free(offsets);
}

// A bag is an id and companions that are fixed for that id.
static void draw_ids(const Batches *batches, uint64_t seed, bool multi_hot, uint64_t *ids) {
    for (int column = 0; column < CRITEO_IDS; column++) {
        uint64_t n = batches_table_rows(batches->max_rows, column);
        double u = (double)(hash_pair(seed, (uint64_t)column) >> 11) * 0x1p-53;
        uint64_t id = MIN((uint64_t)pow((double)n + 1, u) - 1, n - 1) * 2654435761U % n;
        *ids++ = id;
        for (int k = 1; multi_hot && k < criteo_bag_lengths[column]; k++) {
            *ids++ = hash_pair(id, (uint64_t)k) % n;
        }
    }
}

static Batch draw_batch(const Batches *batches, uint64_t number, int32_t *offsets) {
    int64_t first = own_row(batches, 0), count = own_row(batches, 1) - first;
    int width = offsets ? CRITEO_BAG_IDS : CRITEO_IDS;
    uint64_t *ids = NEW(uint64_t, count * width);
    float *dense = NEW(float, (count * CRITEO_DENSE)), *label = NEW(float, count);
#pragma omp parallel for
    for (int64_t row = 0; row < count; row++) {
        uint64_t seed = hash_pair(number, (uint64_t)(first + row));
        draw_ids(batches, seed, offsets != NULL, ids + row * width);
        for (int i = 0; i < CRITEO_DENSE; i++) {
            dense[row * CRITEO_DENSE + i] = random_uniform((uint32_t)hash_pair(~seed, (uint64_t)i));
        }
        label[row] = (float)(seed % 4 == 0);
    }
    Device *device = batches->session->model->platform->device;
    size_t n = (size_t)count;
    ids = bench_upload(device, ids, n * (size_t)width * sizeof *ids);
    return (Batch){.rows = {.count = count,
                            .labels = bench_upload(device, label, n * sizeof *label),
                            .dense = bench_upload(device, dense, n * CRITEO_DENSE * sizeof *dense),
                            .sparse = ids,
                            .bag_offsets = offsets,
                            .bag_ids = ids},
                   .global_rows = batches->session->model->layout.net.batch_size};
}

static const Batch *next_drawn(void *context) {
    Batches *batches = context;
    return &batches->drawn[batches->taken++ % batches->count];
}

Feed batches_draw(Batches *batches, int count) {
    int64_t rows = own_row(batches, 1) - own_row(batches, 0);
    int32_t *offsets =
        batches->session->model->layout.embedding.bags ? make_offsets(batches, rows, true) : NULL;
    batches->drawn = NEW(Batch, count);
    batches->count = count;
    for (int i = 0; i < count; i++) {
        batches->drawn[i] = draw_batch(batches, (uint64_t)i, offsets);
    }
    return (Feed){.next = next_drawn, .context = batches};
}
