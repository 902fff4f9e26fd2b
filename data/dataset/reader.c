// Threads do two kinds of task. Loading a lane of a window copies its rows straight into the
// window's batches, which saves a pass through memory. Finishing a batch adds its bags, whose
// places are known only once all lanes are loaded. Windows and batches each lie in a ring.
#include "data/dataset/reader.h"

#include "data/dataset/check.h"
#include "data/dataset/order.h"
#include "runtime/base/cores.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/parallel.h"

#include <omp.h>
#include <pthread.h>

enum { MOST_THREADS = 32, READ_ROWS = 1024, AHEAD_BYTES = 64 << 20, ALIGNMENT = 256 };

// A thread's own memory.
typedef struct ReaderScratch {
    Rows read, lane;
    int32_t *picks;
} ReaderScratch;

typedef struct LoadedWindow {
    Window window;
    Rows *bags;           // of each lane, in the order of its deal
    int lanes_left;       // to be loaded
    int64_t batches_left; // to be finished; at 0 the place is free
} LoadedWindow;

typedef struct BatchSlot {
    Batch batch;
    bool ready;
} BatchSlot;

struct Reader {
    ReaderSpec spec;
    Schema schema;        // of the batches
    Schema fixed, bagged; // views of it: without the bags, and only those
    cpu_set_t cores;
    Order order;
    LoadedWindow *windows;
    BatchSlot *slots;
    int window_count, slot_count;
    pthread_t threads[MOST_THREADS];
    int thread_count;
    Workers workers;
    Device *device; // a handle of its own, or NULL

    pthread_mutex_t lock; // guards what follows, the counters of LoadedWindow, and BatchSlot.ready
    pthread_cond_t has_work, has_batch;
    int64_t first, end, taken, next_batch; // batches
    int64_t next_window, end_window;
    int next_lane, running;
    bool closing;
};

static RowSpan my_part(const Reader *reader, int64_t batch) {
    int rows = order_batch_rows(&reader->order, batch);
    int64_t first = share_begin(rows, reader->spec.rank, reader->spec.ranks);
    return (RowSpan){.first = first,
                     .count = share_begin(rows, reader->spec.rank + 1, reader->spec.ranks) - first};
}

static RowSpan my_deal(const Reader *reader, const Window *window, int lane, int64_t batch) {
    return order_dealt(&reader->order, window, lane, batch, my_part(reader, batch));
}

static BatchSlot *slot_of(const Reader *reader, int64_t batch) {
    return &reader->slots[batch % reader->slot_count];
}

static void read_lane(const Reader *reader, const Window *window, RowSpan part,
                      ReaderScratch *scratch) {
    rows_restart(&scratch->lane, &reader->schema, part.count);
    while (part.count > 0) {
        RowSpan run =
            order_run(&reader->order, window,
                      (RowSpan){.first = part.first, .count = MIN(part.count, READ_ROWS)});
        dataset_read(reader->spec.dataset, run.first, run.count, &scratch->read);
        check_rows(&reader->spec, &scratch->read, run.first);
        transform_append(reader->spec.transform, &scratch->lane, &reader->schema, &scratch->read,
                         dataset_schema(reader->spec.dataset));
        part = (RowSpan){.first = part.first + run.count, .count = part.count - run.count};
    }
}

// `batches` are those of the window that were asked for.
static void load_lane(const Reader *reader, LoadedWindow *loaded, int lane, RowSpan batches,
                      ReaderScratch *scratch) {
    const Order *order = &reader->order;
    const Window *window = &loaded->window;
    if (my_deal(reader, window, lane, window->first_batch).count == 0 &&
        my_deal(reader, window, lane, window->first_batch + window->batches - 1).count == 0) {
        return;
    }
    RowSpan part = order_lane(order, window, lane);
    read_lane(reader, window, part, scratch);
    scratch->picks = memory_resize(scratch->picks, (size_t)part.count, sizeof(int32_t));
    order_deal(order, window, lane, scratch->picks, part.count);
    for (int64_t batch = batches.first; batch < batches.first + batches.count; batch++) {
        RowSpan deal = my_deal(reader, window, lane, batch);
        const Rows *all = &slot_of(reader, batch)->batch.rows;
        int64_t start = share_begin(order_batch_rows(order, batch), lane, order->lanes);
        Rows view = {.count = MAX(start - my_part(reader, batch).first, 0),
                     .labels = all->labels,
                     .weight = all->weight,
                     .group = all->group,
                     .dense = all->dense,
                     .sparse = all->sparse,
                     .capacity = all->capacity};
        if (deal.count > 0) {
            rows_gather(&view, &scratch->lane, &reader->fixed, scratch->picks + deal.first,
                        deal.count);
        }
    }
    if (reader->schema.bags.count) {
        rows_restart(&loaded->bags[lane], &reader->bagged, part.count);
        rows_gather(&loaded->bags[lane], &scratch->lane, &reader->bagged, scratch->picks,
                    part.count);
    }
}

// The reader's scope keeps it to the end, since freeing pinned memory would wait for the device.
static void *allocate(const Reader *reader, size_t bytes) {
    return reader->device ? device_alloc(reader->device, MEMORY_PINNED, bytes, "batches")
                          : memory_alloc(bytes, 1);
}

static void join_bags(Reader *reader, const LoadedWindow *loaded, int64_t batch, Rows *rows) {
    const Schema *schema = &reader->bagged;
    int64_t ids = 0;
    for (int lane = 0; lane < reader->order.lanes; lane++) {
        RowSpan deal = my_deal(reader, &loaded->window, lane, batch);
        if (deal.count > 0) {
            ids += rows_bag_start(&loaded->bags[lane], schema, deal.first + deal.count) -
                   rows_bag_start(&loaded->bags[lane], schema, deal.first);
        }
    }
    if (ids > rows->bag_id_capacity) {
        rows->bag_id_capacity = ids * 3 / 2;
        rows->bag_ids = allocate(reader, (size_t)rows->bag_id_capacity * sizeof(uint64_t));
    }
    Rows view = {.bag_offsets = rows->bag_offsets,
                 .bag_ids = rows->bag_ids,
                 .capacity = rows->capacity,
                 .bag_id_capacity = rows->bag_id_capacity};
    for (int lane = 0; lane < reader->order.lanes; lane++) {
        RowSpan deal = my_deal(reader, &loaded->window, lane, batch);
        if (deal.count > 0) {
            rows_append(&view, &loaded->bags[lane], schema, deal.first, deal.count);
        }
    }
}

static void finish_batch(Reader *reader, const LoadedWindow *loaded, int64_t number, Batch *batch) {
    batch->global_rows = order_batch_rows(&reader->order, number);
    batch->rows.count = my_part(reader, number).count;
    if (reader->schema.bags.count) {
        join_bags(reader, loaded, number, &batch->rows);
    }
}

// The functions from here to work() are called with the lock held.

static LoadedWindow *window_place(const Reader *reader, int64_t window) {
    return &reader->windows[window % reader->window_count];
}

static bool can_finish(const Reader *reader) {
    int64_t batch = reader->next_batch;
    if (batch >= reader->end) {
        return false;
    }
    int64_t window = order_window_of(&reader->order, batch);
    return window < reader->next_window && window_place(reader, window)->lanes_left == 0;
}

static RowSpan wanted_batches(const Reader *reader, const Window *window) {
    int64_t first = MAX(window->first_batch, reader->first);
    return (RowSpan){.first = first,
                     .count = MIN(window->first_batch + window->batches, reader->end) - first};
}

static bool can_load(const Reader *reader) {
    if (reader->next_window >= reader->end_window || reader->next_lane > 0) {
        return reader->next_window < reader->end_window;
    }
    Window window = order_window(&reader->order, reader->next_window);
    RowSpan batches = wanted_batches(reader, &window);
    return window_place(reader, reader->next_window)->batches_left == 0 &&
           batches.first + batches.count <= reader->taken + reader->slot_count - reader->spec.held;
}

// Each thread that takes a task wakes one more if there is another, so idle threads stay asleep.
static void begin_task(Reader *reader) {
    reader->running++;
    if (can_finish(reader) || can_load(reader)) {
        pthread_cond_signal(&reader->has_work);
    }
    pthread_mutex_unlock(&reader->lock);
}

static void end_task(Reader *reader) {
    heartbeat_tick();
    pthread_mutex_lock(&reader->lock);
    reader->running--;
    pthread_cond_signal(&reader->has_batch);
}

static void run_finish(Reader *reader) {
    int64_t batch = reader->next_batch++;
    LoadedWindow *loaded = window_place(reader, order_window_of(&reader->order, batch));
    BatchSlot *slot = slot_of(reader, batch);
    begin_task(reader);
    finish_batch(reader, loaded, batch, &slot->batch);
    end_task(reader);
    slot->ready = true;
    loaded->batches_left--;
}

static void run_load(Reader *reader, ReaderScratch *scratch) {
    LoadedWindow *loaded = window_place(reader, reader->next_window);
    int lane = reader->next_lane++;
    if (lane == 0) {
        loaded->window = order_window(&reader->order, reader->next_window);
        loaded->lanes_left = reader->order.lanes;
        loaded->batches_left = wanted_batches(reader, &loaded->window).count;
    }
    RowSpan batches = wanted_batches(reader, &loaded->window);
    if (reader->next_lane == reader->order.lanes) {
        reader->next_lane = 0;
        reader->next_window++;
    }
    begin_task(reader);
    load_lane(reader, loaded, lane, batches, scratch);
    end_task(reader);
    loaded->lanes_left--;
}

// Tasks, which alone can fail, run without the lock.
static void take_tasks(void *context) {
    Reader *reader = context;
    ReaderScratch scratch = {0};
    cores_work_in_background(&reader->cores);
    pthread_mutex_lock(&reader->lock);
    while (!reader->closing) {
        if (can_finish(reader)) {
            run_finish(reader);
        } else if (can_load(reader)) {
            run_load(reader, &scratch);
        } else {
            pthread_cond_wait(&reader->has_work, &reader->lock);
        }
    }
    pthread_mutex_unlock(&reader->lock);
}

static void *work(void *context) {
    Reader *reader = context;
    workers_run(&reader->workers, take_tasks, reader);
    pthread_mutex_lock(&reader->lock);
    pthread_cond_broadcast(&reader->has_batch);
    pthread_mutex_unlock(&reader->lock);
    return NULL;
}

static void stop_threads(void *resource, UNUSED void *unused) {
    Reader *reader = resource;
    pthread_mutex_lock(&reader->lock);
    reader->closing = true;
    pthread_cond_broadcast(&reader->has_work);
    pthread_mutex_unlock(&reader->lock);
    for (int t = 0; t < reader->thread_count; t++) {
        pthread_join(reader->threads[t], NULL);
    }
}

// With the lock held, which a failure releases.
static void wait_for_threads(Reader *reader) {
    workers_check(&reader->workers);
    pthread_cond_wait(&reader->has_batch, &reader->lock);
}

static void *carve(char **slab, size_t bytes) {
    char *memory = bytes ? *slab : NULL;
    *slab += round_up((int64_t)bytes, ALIGNMENT);
    return memory;
}

// Gives each slot room for `count` rows, all in one allocation.
static void place_slots(Reader *reader, int64_t count) {
    const Schema *schema = &reader->schema;
    int bags = schema->bags.count;
    double id_bytes = dataset_row_bytes(reader->spec.dataset) -
                      (double)rows_fixed_bytes(dataset_schema(reader->spec.dataset));
    int64_t ids = bags ? (int64_t)(id_bytes / sizeof(uint64_t) * (double)count * 1.25) + 64 : 0;
    size_t labels = count * schema->label_count * sizeof(float);
    size_t weight = count * schema->has_weight * sizeof(float);
    size_t group = count * schema->has_group * sizeof(uint64_t);
    size_t dense = count * schema->dense.count * sizeof(float);
    size_t sparse = count * schema->sparse.count * sizeof(uint64_t);
    size_t offsets = bags ? (count * bags + 1) * sizeof(int32_t) : 0;
    size_t arrays[] = {labels, weight, group, dense, sparse, offsets, ids * sizeof(uint64_t)},
           bytes = 0;
    for (int i = 0; i < COUNT_OF(arrays); i++) {
        bytes += (size_t)round_up((int64_t)arrays[i], ALIGNMENT);
    }
    char *slab = allocate(reader, reader->slot_count * bytes);
    for (int s = 0; s < reader->slot_count; s++) {
        Rows *rows = &reader->slots[s].batch.rows;
        *rows = (Rows){.capacity = count, .bag_id_capacity = ids};
        rows->labels = carve(&slab, labels);
        rows->weight = carve(&slab, weight);
        rows->group = carve(&slab, group);
        rows->dense = carve(&slab, dense);
        rows->sparse = carve(&slab, sparse);
        rows->bag_offsets = carve(&slab, offsets);
        rows->bag_ids = carve(&slab, ids * sizeof(uint64_t));
    }
}

static int thread_count(void) {
    return MIN(omp_get_max_threads(), MOST_THREADS);
}

// Without shuffling a window is one batch.
static int window_count(const Order *order, double batch_bytes) {
    return order->shuffle ? 2 : (int)MIN(MAX(AHEAD_BYTES / batch_bytes, 4), 16);
}

static int slot_count(const Order *order, double batch_bytes, int held) {
    return held + window_count(order, batch_bytes) * (int)divide_up(order->batches, order->windows);
}

double reader_footprint(const ReaderSpec *spec, int64_t batches) {
    double row_bytes = dataset_row_bytes(spec->dataset);
    double bag_bytes = row_bytes - (double)rows_fixed_bytes(dataset_schema(spec->dataset));
    Order order = order_make(dataset_rows(spec->dataset), row_bytes, spec->batch_size,
                             spec->shuffle, spec->seed);
    double rows = (double)divide_up(MIN(spec->batch_size, order.rows), spec->ranks);
    double window = (double)order.rows / (double)order.windows;
    double slots = (double)MIN(slot_count(&order, rows * row_bytes, spec->held), batches);
    double lanes = MIN(thread_count(), divide_up(order.lanes, spec->ranks));
    return slots * rows * (row_bytes + bag_bytes) +
           lanes * window / order.lanes * (row_bytes + sizeof(int32_t));
}

// Memory and threads come at the first start, so a reader that only counts batches costs nothing.
static void prepare(Reader *reader) {
    const ReaderSpec *spec = &reader->spec;
    Scope *outer = scope_enter(scope_of(reader));
    reader->device = spec->device ? device_share(spec->device) : NULL;
    int64_t rows = divide_up(MIN(spec->batch_size, reader->order.rows), spec->ranks);
    double batch_bytes = (double)rows * dataset_row_bytes(spec->dataset);
    reader->slot_count = slot_count(&reader->order, batch_bytes, spec->held);
    reader->slots = NEW(BatchSlot, reader->slot_count);
    place_slots(reader, rows);
    reader->window_count = window_count(&reader->order, batch_bytes);
    reader->windows = NEW(LoadedWindow, reader->window_count);
    for (int w = 0; w < reader->window_count; w++) {
        reader->windows[w].bags = NEW(Rows, reader->order.lanes);
    }
    reader->cores = cores_allowed();
    workers_start(&reader->workers);
    scope_hold(scope_of(reader), stop_threads, reader, NULL);
    for (; reader->thread_count < thread_count(); reader->thread_count++) {
        reader->threads[reader->thread_count] = thread_start(work, reader);
    }
    scope_enter(outer);
}

Reader *reader_open(const ReaderSpec *spec) {
    Scope *scope = scope_open();
    Reader *reader = NEW(Reader, 1);
    reader->spec = *spec;
    reader->spec.held = MAX(spec->held, 1);
    reader->schema = transform_schema(spec->transform, dataset_schema(spec->dataset));
    reader->fixed = reader->schema;
    reader->fixed.bags = (Names){0};
    reader->bagged = (Schema){.bags = reader->schema.bags};
    reader->order = order_make(dataset_rows(spec->dataset), dataset_row_bytes(spec->dataset),
                               spec->batch_size, spec->shuffle, spec->seed);
    pthread_mutex_init(&reader->lock, NULL);
    pthread_cond_init(&reader->has_work, NULL);
    pthread_cond_init(&reader->has_batch, NULL);
    scope_close(scope);
    return reader;
}

// A scope releases the latest hold first, which may be one that a thread still uses.
void reader_close(Reader *reader) {
    if (reader) {
        scope_release(stop_threads, reader);
        scope_free(scope_of(reader));
    }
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
    mutex_take(&reader->lock);
    reader->end = reader->end_window = 0;
    while (reader->running > 0) {
        wait_for_threads(reader);
    }
    for (int s = 0; s < reader->slot_count; s++) {
        reader->slots[s].ready = false;
    }
    for (int w = 0; w < reader->window_count; w++) {
        reader->windows[w].batches_left = 0;
    }
    reader->first = reader->taken = reader->next_batch = first;
    reader->next_lane = 0;
    if (!empty) {
        reader->end = end;
        reader->next_window = order_window_of(&reader->order, first);
        reader->end_window = order_window_of(&reader->order, end - 1) + 1;
        pthread_cond_signal(&reader->has_work);
    }
    fail_pop();
}

const Batch *reader_next(Reader *reader) {
    REQUIRE(reader->taken < reader->end);
    mutex_take(&reader->lock);
    BatchSlot *slot = slot_of(reader, reader->taken);
    while (!slot->ready) {
        wait_for_threads(reader);
    }
    slot->ready = false;
    reader->taken++;
    fail_pop();
    pthread_cond_signal(&reader->has_work);
    return &slot->batch;
}
