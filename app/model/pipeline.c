#include "app/model/pipeline.h"

#include "runtime/base/clock.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"

#include <omp.h>
#include <stdlib.h>

// The CPU has no use for several streams, and a profile times each stage alone.
static Stream *open_stream(const Pipeline *pipeline, bool urgent) {
    const Model *model = pipeline->model;
    Device *device = model->platform->device;
    bool one = model->config->train.profile || !device->ops->capture_begin;
    return one && pipeline->main ? pipeline->main : stream_create(device, urgent);
}

Pipeline *pipeline_create(Model *model) {
    Device *device = model->platform->device;
    Pipeline *pipeline = NEW(Pipeline, 1);
    pipeline->model = model;
    pipeline->main = open_stream(pipeline, false);
    pipeline->rows = open_stream(pipeline, false);
    pipeline->side = open_stream(pipeline, false);
    pipeline->copy = open_stream(pipeline, true);
    pipeline->plan = open_stream(pipeline, true);
    for (int slot = 0; slot < PIPELINE_SLOTS; slot++) {
        pipeline->flights[slot] =
            (InFlightBatch){.slot = slot,
                            .routed = event_create(device, false),
                            .done = event_create(device, false),
                            .result = device_alloc(device, MEMORY_PINNED, sizeof(Step), "a step")};
    }
    pipeline->step = device_alloc(device, MEMORY_DEVICE, sizeof(Step), "a step");
    pipeline->profile = profile_create(device, model->config->train.profile);
    return pipeline;
}

static void close_flight(InFlightBatch *flight) {
    Buffer *buffers[] = {&flight->singles, &flight->bag_offsets, &flight->bag_ids,
                         &flight->dense,   &flight->label,       &flight->weight};
    for (int i = 0; i < COUNT_OF(buffers); i++) {
        buffer_free(buffers[i]);
    }
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        replay_release(&flight->stages[stage]);
    }
    replay_release(&flight->whole);
    device_free(flight->result);
}

void pipeline_destroy(Pipeline *pipeline) {
    for (int slot = 0; slot < PIPELINE_SLOTS; slot++) {
        close_flight(&pipeline->flights[slot]);
    }
    device_free(pipeline->step);
    profile_destroy(pipeline->profile);
    memory_free(pipeline);
}

Reader *pipeline_open_reader(Pipeline *pipeline, ReaderSpec spec) {
    const Model *model = pipeline->model;
    spec.transform = &model->transform;
    spec.batch_size = model->config->train.batch_size;
    spec.rank = model->platform->comm->rank;
    spec.ranks = model->platform->comm->size;
    spec.held = PIPELINE_SLOTS;
    spec.device = model->platform->device;
    if (spec.classes >= 0) {
        spec.classes = model->layout.net.loss == LOSS_BCE ? 0 : model->layout.net.classes;
    }
    return reader_open(&spec);
}

static const Batch *next_of_reader(void *reader) {
    return reader_next(reader);
}

Feed pipeline_feed(Reader *reader) {
    return (Feed){.next = next_of_reader, .context = reader};
}

static void *copy_in(Stream *stream, Buffer *buffer, const void *from, size_t bytes) {
    void *to = buffer_fit(stream->device, buffer, bytes, "a batch");
    stream_copy(stream, to, from, bytes);
    return to;
}

static Ids copy_batch(const Pipeline *pipeline, InFlightBatch *flight) {
    const Layout *layout = &pipeline->model->layout;
    const Rows *rows = &flight->batch->rows;
    Stream *stream = pipeline->copy;
    size_t count = (size_t)rows->count, bags = (size_t)layout->embedding.bags;
    Ids ids = {.rows = (int)count,
               .singles = copy_in(stream, &flight->singles, rows->sparse,
                                  count * (size_t)layout->embedding.singles * 8)};
    if (bags) {
        ids.bag_id_count = rows->bag_offsets[count * bags];
        ids.bag_offsets =
            copy_in(stream, &flight->bag_offsets, rows->bag_offsets, (count * bags + 1) * 4);
        ids.bag_ids =
            copy_in(stream, &flight->bag_ids, rows->bag_ids, (size_t)ids.bag_id_count * 8);
    }
    flight->net = (NetBatch){
        .rows = ids.rows,
        .global_rows = flight->batch->global_rows,
        .dense =
            copy_in(stream, &flight->dense, rows->dense, count * (size_t)layout->net.dense * 4),
        .label = rows->label ? copy_in(stream, &flight->label, rows->label, count * 4) : NULL,
        .weight = rows->weight ? copy_in(stream, &flight->weight, rows->weight, count * 4) : NULL};
    return ids;
}

static void plan(Pipeline *pipeline, const Pass *pass, InFlightBatch *flight) {
    Profile *profile = pipeline->profile;
    double began = clock_seconds();
    device_range(pipeline->main->device, "wait for input");
    heartbeat_wait_begin("the reading of a batch", false);
    flight->batch = pass->feed.next(pass->feed.context);
    heartbeat_wait_end();
    device_range(pipeline->main->device, NULL);
    flight->input_wait = clock_seconds() - began;
    pipeline->input_wait += pass->mode == EMBEDDING_TRAIN ? flight->input_wait : 0;

    profile_begin(profile, pipeline->copy, flight->slot, STAGE_COPY);
    Ids ids = copy_batch(pipeline, flight);
    profile_end(profile, pipeline->copy, flight->slot, STAGE_COPY);
    stream_follow(pipeline->plan, pipeline->copy);
    profile_begin(profile, pipeline->plan, flight->slot, STAGE_PLAN);
    embedding_plan(pipeline->model->embedding, pipeline->plan, flight->slot, &ids, pass->mode);
    profile_end(profile, pipeline->plan, flight->slot, STAGE_PLAN);
}

static void exchange_keys(Pipeline *pipeline, const InFlightBatch *flight) {
    profile_begin(pipeline->profile, pipeline->plan, flight->slot, STAGE_EXCHANGE_KEYS);
    embedding_exchange_keys(pipeline->model->embedding, pipeline->plan, flight->slot);
    profile_end(pipeline->profile, pipeline->plan, flight->slot, STAGE_EXCHANGE_KEYS);
}

static bool route(Pipeline *pipeline, InFlightBatch *flight) {
    Embedding *embedding = pipeline->model->embedding;
    profile_begin(pipeline->profile, pipeline->plan, flight->slot, STAGE_ROUTE);
    bool routed = embedding_route(embedding, pipeline->plan, flight->slot);
    profile_end(pipeline->profile, pipeline->plan, flight->slot, STAGE_ROUTE);
    event_record(flight->routed, pipeline->plan);
    return routed;
}

static void execute(Pipeline *pipeline, const Pass *pass, InFlightBatch *flight) {
    event_await(flight->routed, pipeline->main);
    if (pass->execute) {
        flight->net.features = embedding_features(pipeline->model->embedding, flight->slot);
        pass->execute(pass->context, flight);
    }
    event_record(flight->done, pipeline->main);
}

static bool retire(Pipeline *pipeline, const Pass *pass, const InFlightBatch *flight) {
    event_sync(pipeline->main->device, flight->done);
    heartbeat_tick();
    profile_retire(pipeline->profile, flight->slot, pass->mode == EMBEDDING_TRAIN && pass->execute,
                   flight->input_wait);
    return !pass->retire || pass->retire(pass->context, flight);
}

static void restore_threads(void *threads) {
    omp_set_num_threads(*(int *)threads);
}

// NCCL runs a communicator's operations in the order of their calls. So in turn t the keys of batch
// t + 1 go ahead of batch t's collectives, and arrive as batch t - 1 ends. The host, which needs
// them to fetch rows, waits for them only once the device has batch t to work on. The turn ends by
// waiting for batch t - 2, whose slot batch t + 2 then takes.
PassEnd pipeline_run_pass(Pipeline *pipeline, const Pass *pass) {
    PassEnd end = {.batches = pass->batches};
    // OpenMP's threads spin between loops, so beside a GPU they leave half the cores to the reader.
    int threads = omp_get_max_threads();
    fail_push(restore_threads, &threads);
    omp_set_num_threads(pipeline->main->device->info.is_host ? threads : (threads + 1) / 2);
#define HAS(t) ((t) >= 0 && (t) < end.batches)
#define FLIGHT(t) (&pipeline->flights[(t) % PIPELINE_SLOTS])
    for (int64_t t = -2; t < end.batches + 2; t++) {
        if (HAS(t + 1) && pipeline->model->platform->comm->exchanging) {
            exchange_keys(pipeline, FLIGHT(t + 1));
        }
        if (HAS(t)) {
            execute(pipeline, pass, FLIGHT(t));
        }
        if (HAS(t + 1) && !route(pipeline, FLIGHT(t + 1))) {
            end = (PassEnd){.batches = t + 1, .store_full = true};
        }
        if (HAS(t - 2) && !retire(pipeline, pass, FLIGHT(t - 2))) {
            end.batches = MIN(end.batches, t + 2);
        }
        if (HAS(t + 2)) {
            FLIGHT(t + 2)->number = t + 2;
            plan(pipeline, pass, FLIGHT(t + 2));
        }
    }
#undef HAS
#undef FLIGHT
    fail_pop();
    device_drain(pipeline->main->device);
    return end;
}
