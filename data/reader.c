// Threads do two kinds of task: loading a lane of a window, and gathering a batch from the lanes of
// a loaded window. Windows and batches each lie in a ring.
#include "data/reader.h"

#include "data/order.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "runtime/numeric.h"
#include "runtime/sentinel.h"

#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

enum { MOST_THREADS = 32, READ_ROWS = 1024, AHEAD_BYTES = 64 << 20, ALIGNMENT = 256 };

typedef struct Lane {
    Rows rows;
    int32_t *picks;
} Lane;

typedef struct Loaded {
    Window window;
    Lane *lanes;
    int lanes_left;       // to be loaded
    int64_t batches_left; // to be gathered; at 0 the place is free
} Loaded;

typedef struct Slot {
    Batch batch;
    bool ready;
} Slot;

struct Reader {
    ReaderSpec spec;
    Schema schema; // of the batches
    Order order;
    Loaded *windows;
    Slot *slots;
    int window_count, slot_count;
    pthread_t threads[MOST_THREADS];
    int thread_count;

    pthread_mutex_t lock; // guards what follows, the counters of Loaded, and Slot.ready
    pthread_cond_t has_work, has_batch;
    void **allocations; // released only at the end, since releasing waits for the device
    int allocation_count;
    int64_t end, taken, next_batch; // batches
    int64_t next_window, end_window;
    int next_lane, running;
    bool closing;
};

static Span my_part(const Reader *reader, int64_t batch) {
    int rows = order_batch_rows(&reader->order, batch);
    int64_t first = share_begin(rows, reader->spec.rank, reader->spec.ranks);
    return (Span){first, share_begin(rows, reader->spec.rank + 1, reader->spec.ranks) - first};
}

static Span my_deal(const Reader *reader, const Window *window, int lane, int64_t batch) {
    return order_dealt(&reader->order, window, lane, batch, my_part(reader, batch));
}

static void check_rows(const Reader *reader, const Rows *rows, int64_t first) {
    int classes = reader->spec.classes;
    for (int64_t i = 0; rows->label && classes >= 0 && i < rows->count; i++) {
        float label = rows->label[i];
        if (classes == 0 && !(label >= 0 && label <= 1)) {
            fail(EXIT_INPUT, "%s: the label is %g, but the loss `bce` takes labels from 0 to 1",
                 dataset_locate(reader->spec.dataset, first + i), label);
        }
        if (classes > 0 && !(label >= 0 && label < (float)classes && label == (float)(int)label)) {
            fail(EXIT_INPUT,
                 "%s: the label is %g, but must be a whole number from 0 to %d, as model.classes "
                 "is %d",
                 dataset_locate(reader->spec.dataset, first + i), label, classes - 1, classes);
        }
    }
    for (int64_t i = 0; rows->weight && i < rows->count; i++) {
        if (!(rows->weight[i] >= 0 && isfinite(rows->weight[i]))) {
            fail(EXIT_INPUT, "%s: the weight is %g, but must be finite and not negative",
                 dataset_locate(reader->spec.dataset, first + i), rows->weight[i]);
        }
    }
}

static void load_lane(Reader *reader, Loaded *loaded, int index, Rows *scratch) {
    const Window *window = &loaded->window;
    if (my_deal(reader, window, index, window->first_batch).count == 0 &&
        my_deal(reader, window, index, window->first_batch + window->batches - 1).count == 0) {
        return;
    }
    Lane *lane = &loaded->lanes[index];
    Span part = order_lane(&reader->order, window, index);
    lane->picks = memory_resize(lane->picks, (size_t)part.count, sizeof(int32_t));
    order_deal(&reader->order, window, index, lane->picks, part.count);
    if (lane->rows.capacity < part.count) {
        rows_free(&lane->rows); // so that it gets the exact size
    }
    rows_restart(&lane->rows, &reader->schema, part.count);
    while (part.count > 0) {
        Span run =
            order_run(&reader->order, window, (Span){part.first, MIN(part.count, READ_ROWS)});
        dataset_read(reader->spec.dataset, run.first, run.count, scratch);
        check_rows(reader, scratch, run.first);
        transform_append(reader->spec.transform, &lane->rows, &reader->schema, scratch,
                         dataset_schema(reader->spec.dataset));
        part = (Span){part.first + run.count, part.count - run.count};
    }
}

static void *allocate(Reader *reader, size_t bytes) {
    const ReaderSpec *spec = &reader->spec;
    void *memory = spec->allocate ? spec->allocate(spec->context, bytes) : memory_alloc(bytes, 1);
    pthread_mutex_lock(&reader->lock);
    reader->allocations =
        memory_resize(reader->allocations, (size_t)reader->allocation_count + 1, sizeof(void *));
    reader->allocations[reader->allocation_count++] = memory;
    pthread_mutex_unlock(&reader->lock);
    return memory;
}

static void fit_bag_ids(Reader *reader, const Loaded *loaded, int64_t batch, Rows *rows) {
    int64_t ids = 0;
    for (int l = 0; l < reader->order.lanes; l++) {
        const Lane *lane = &loaded->lanes[l];
        Span deal = my_deal(reader, &loaded->window, l, batch);
        for (int64_t i = deal.first; i < deal.first + deal.count; i++) {
            ids += rows_bag_start(&lane->rows, &reader->schema, lane->picks[i] + 1) -
                   rows_bag_start(&lane->rows, &reader->schema, lane->picks[i]);
        }
    }
    if (ids > rows->bag_id_capacity) {
        rows->bag_id_capacity = ids * 3 / 2;
        rows->bag_ids = allocate(reader, (size_t)rows->bag_id_capacity * sizeof(uint64_t));
    }
}

static void gather_batch(Reader *reader, const Loaded *loaded, int64_t number, Batch *batch) {
    if (reader->schema.bags.count) {
        fit_bag_ids(reader, loaded, number, &batch->rows);
        batch->rows.bag_offsets[0] = 0;
    }
    batch->global_rows = order_batch_rows(&reader->order, number);
    batch->rows.count = 0;
    for (int l = 0; l < reader->order.lanes; l++) {
        const Lane *lane = &loaded->lanes[l];
        Span deal = my_deal(reader, &loaded->window, l, number);
        if (deal.count > 0 && reader->order.shuffle) {
            rows_gather(&batch->rows, &lane->rows, &reader->schema, lane->picks + deal.first,
                        deal.count);
        } else if (deal.count > 0) {
            rows_append(&batch->rows, &lane->rows, &reader->schema, deal.first, deal.count);
        }
    }
}

// The functions from here to work() are called with the lock held.

static Loaded *window_place(const Reader *reader, int64_t window) {
    return &reader->windows[window % reader->window_count];
}

static bool can_gather(const Reader *reader) {
    int64_t batch = reader->next_batch;
    if (batch >= reader->end || batch >= reader->taken + reader->slot_count - reader->spec.held) {
        return false;
    }
    int64_t window = order_window_of(&reader->order, batch);
    return window < reader->next_window && window_place(reader, window)->lanes_left == 0;
}

static bool can_load(const Reader *reader) {
    return reader->next_window < reader->end_window &&
           (reader->next_lane > 0 || window_place(reader, reader->next_window)->batches_left == 0);
}

// Each thread that takes a task wakes one more if there is another, so idle threads stay asleep.
static void begin_task(Reader *reader) {
    reader->running++;
    if (can_gather(reader) || can_load(reader)) {
        pthread_cond_signal(&reader->has_work);
    }
    pthread_mutex_unlock(&reader->lock);
}

static void end_task(Reader *reader) {
    sentinel_tick();
    pthread_mutex_lock(&reader->lock);
    reader->running--;
    pthread_cond_signal(&reader->has_batch);
}

static void run_gather(Reader *reader) {
    int64_t batch = reader->next_batch++;
    Loaded *loaded = window_place(reader, order_window_of(&reader->order, batch));
    Slot *slot = &reader->slots[batch % reader->slot_count];
    begin_task(reader);
    gather_batch(reader, loaded, batch, &slot->batch);
    end_task(reader);
    slot->ready = true;
    loaded->batches_left--;
}

static void run_load(Reader *reader, Rows *scratch) {
    Loaded *loaded = window_place(reader, reader->next_window);
    int lane = reader->next_lane++;
    if (lane == 0) {
        Window window = loaded->window = order_window(&reader->order, reader->next_window);
        loaded->lanes_left = reader->order.lanes;
        loaded->batches_left =
            window.first_batch + window.batches - MAX(window.first_batch, reader->taken);
    }
    if (reader->next_lane == reader->order.lanes) {
        reader->next_lane = 0;
        reader->next_window++;
    }
    begin_task(reader);
    load_lane(reader, loaded, lane, scratch);
    end_task(reader);
    loaded->lanes_left--;
}

static void *work(void *context) {
    Reader *reader = context;
    Rows scratch = {0};
    pthread_mutex_lock(&reader->lock);
    while (!reader->closing) {
        if (can_gather(reader)) {
            run_gather(reader);
        } else if (can_load(reader)) {
            run_load(reader, &scratch);
        } else {
            pthread_cond_wait(&reader->has_work, &reader->lock);
        }
    }
    pthread_mutex_unlock(&reader->lock);
    rows_free(&scratch);
    return NULL;
}

static void *carve(char *slab, size_t *used, int64_t count, size_t size) {
    void *memory = slab && count > 0 ? slab + *used : NULL;
    *used += (size_t)round_up(count * (int64_t)size, ALIGNMENT);
    return memory;
}

// Lays the slots' arrays out in `slab`, which may be NULL, and returns the bytes that they take.
static size_t place_slots(Reader *reader, char *slab, int64_t count) {
    const Schema *schema = &reader->schema;
    int bags = schema->bags.count;
    double id_bytes = dataset_row_bytes(reader->spec.dataset) -
                      (double)rows_fixed_bytes(dataset_schema(reader->spec.dataset));
    int64_t ids = bags ? (int64_t)(id_bytes / sizeof(uint64_t) * (double)count * 1.1) + 4096 : 0;
    size_t used = 0;
    for (int s = 0; s < reader->slot_count; s++) {
        Rows *rows = &reader->slots[s].batch.rows;
        rows->label = carve(slab, &used, count * schema->has_label, sizeof(float));
        rows->weight = carve(slab, &used, count * schema->has_weight, sizeof(float));
        rows->group = carve(slab, &used, count * schema->has_group, sizeof(uint64_t));
        rows->dense = carve(slab, &used, count * schema->dense.count, sizeof(float));
        rows->sparse = carve(slab, &used, count * schema->sparse.count, sizeof(uint64_t));
        rows->bag_offsets = carve(slab, &used, bags ? count * bags + 1 : 0, sizeof(int32_t));
        rows->bag_ids = carve(slab, &used, ids, sizeof(uint64_t));
        rows->capacity = count;
        rows->bag_id_capacity = ids;
    }
    return used;
}

static int slot_count(const ReaderSpec *spec, double batch_bytes) {
    return spec->held + (int)MIN(MAX(AHEAD_BYTES / batch_bytes, 3), 16);
}

static int window_count(const ReaderSpec *spec) {
    return spec->shuffle ? 2 : 4;
}

ReaderFootprint reader_footprint(const ReaderSpec *spec, int64_t batches) {
    double row_bytes = dataset_row_bytes(spec->dataset);
    Order order = order_make(dataset_rows(spec->dataset), row_bytes, spec->batch_size,
                             spec->shuffle, spec->seed);
    double rows = (double)divide_up(MIN(spec->batch_size, order.rows), spec->ranks);
    double window = (double)order.rows / (double)order.windows / spec->ranks;
    int64_t windows = MIN(window_count(spec), order_window_of(&order, MAX(batches - 1, 0)) + 1);
    return (ReaderFootprint){slot_count(spec, rows * row_bytes) * rows * row_bytes,
                             (double)windows * window * (row_bytes + sizeof(int32_t))};
}

// Memory and threads come at the first start, so a reader that only counts batches costs nothing.
static void prepare(Reader *reader) {
    const ReaderSpec *spec = &reader->spec;
    int64_t rows = divide_up(MIN(spec->batch_size, reader->order.rows), spec->ranks);
    double batch_bytes = (double)rows * dataset_row_bytes(spec->dataset);
    reader->slot_count = slot_count(spec, batch_bytes);
    reader->slots = NEW(Slot, reader->slot_count);
    place_slots(reader, allocate(reader, place_slots(reader, NULL, rows)), rows);
    reader->window_count = window_count(spec);
    reader->windows = NEW(Loaded, reader->window_count);
    for (int w = 0; w < reader->window_count; w++) {
        reader->windows[w].lanes = NEW(Lane, reader->order.lanes);
    }
    reader->thread_count = MIN(omp_get_max_threads(), MOST_THREADS);
    for (int t = 0; t < reader->thread_count; t++) {
        int error = pthread_create(&reader->threads[t], NULL, work, reader);
        if (error) {
            fail(EXIT_ERROR, "cannot start a thread to read data: %s", strerror(error));
        }
    }
}

Reader *reader_open(const ReaderSpec *spec) {
    Reader *reader = NEW(Reader, 1);
    reader->spec = *spec;
    reader->spec.held = MAX(spec->held, 1);
    reader->schema = transform_schema(spec->transform, dataset_schema(spec->dataset));
    reader->order = order_make(dataset_rows(spec->dataset), dataset_row_bytes(spec->dataset),
                               spec->batch_size, spec->shuffle, spec->seed);
    pthread_mutex_init(&reader->lock, NULL);
    pthread_cond_init(&reader->has_work, NULL);
    pthread_cond_init(&reader->has_batch, NULL);
    return reader;
}

void reader_close(Reader *reader) {
    if (!reader) {
        return;
    }
    pthread_mutex_lock(&reader->lock);
    reader->closing = true;
    pthread_cond_broadcast(&reader->has_work);
    pthread_mutex_unlock(&reader->lock);
    for (int t = 0; t < reader->thread_count; t++) {
        pthread_join(reader->threads[t], NULL);
    }
    for (int i = 0; i < reader->allocation_count; i++) {
        if (reader->spec.allocate) {
            reader->spec.release(reader->spec.context, reader->allocations[i]);
        } else {
            free(reader->allocations[i]);
        }
    }
    for (int w = 0; w < reader->window_count; w++) {
        for (int l = 0; l < reader->order.lanes; l++) {
            rows_free(&reader->windows[w].lanes[l].rows);
            free(reader->windows[w].lanes[l].picks);
        }
        free(reader->windows[w].lanes);
    }
    free(reader->windows);
    free(reader->slots);
    free(reader->allocations);
    schema_free(&reader->schema);
    free(reader);
}

int64_t reader_epoch_rows(const Reader *reader) {
    return reader->order.rows;
}

int64_t reader_epoch_batches(const Reader *reader) {
    return reader->order.batches;
}

void reader_start(Reader *reader, int64_t first, int64_t end) {
    bool empty = first >= end;
    REQUIRE(empty || reader->order.rows > 0);
    if (!empty && !reader->slots) {
        prepare(reader);
    }
    pthread_mutex_lock(&reader->lock);
    reader->end = reader->end_window = 0;
    while (reader->running > 0) {
        pthread_cond_wait(&reader->has_batch, &reader->lock);
    }
    for (int s = 0; s < reader->slot_count; s++) {
        reader->slots[s].ready = false;
    }
    for (int w = 0; w < reader->window_count; w++) {
        reader->windows[w].batches_left = 0;
    }
    reader->taken = reader->next_batch = first;
    reader->next_lane = 0;
    if (!empty) {
        reader->end = end;
        reader->next_window = order_window_of(&reader->order, first);
        reader->end_window = order_window_of(&reader->order, end - 1) + 1;
        pthread_cond_signal(&reader->has_work);
    }
    pthread_mutex_unlock(&reader->lock);
}

const Batch *reader_next(Reader *reader) {
    REQUIRE(reader->taken < reader->end);
    pthread_mutex_lock(&reader->lock);
    Slot *slot = &reader->slots[reader->taken % reader->slot_count];
    while (!slot->ready) {
        pthread_cond_wait(&reader->has_batch, &reader->lock);
    }
    slot->ready = false;
    reader->taken++;
    pthread_mutex_unlock(&reader->lock);
    pthread_cond_signal(&reader->has_work);
    return &slot->batch;
}
