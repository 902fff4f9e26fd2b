#include "app/model/session.h"

#include "app/model/next_items.h"
#include "runtime/base/clock.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/parallel.h"

#include <omp.h>

// The CPU has no use for several streams, and a profile times each stage alone.
static Stream *open_stream(const Session *session, bool urgent) {
    const Model *model = session->model;
    Device *device = session->device;
    bool one = model->config->train.profile || !device->ops->capture_begin;
    return one && session->main ? session->main : stream_create(device, urgent);
}

static void open_pipeline(Session *session) {
    const Model *model = session->model;
    const Backend *backend = model->platform->backend;
    Comm *comm = model->platform->comm;
    Device *device = session->device;
    Scope *outer = scope_enter(scope_of(session));
    session->embedding = embedding_create(model->tables, comm, device);
    session->eviction = eviction_create(model->tables, comm);
    session->net = net_open_session(&model->net, comm, device, backend->mlp, backend->optim,
                                    model->use == MODEL_TRAIN);
    // The network's kernels need whole multiprocessors, and the rows' take what those leave, unless
    // other ranks wait for them. So does the plan, unless the host waits for it.
    bool cached = model->layout.embedding.store != STORE_DEVICE;
    session->rows = open_stream(session, comm->exchanging);
    session->side = open_stream(session, true);
    session->copy = open_stream(session, true);
    session->plan = open_stream(session, comm->exchanging || cached);
    size_t score_bytes =
        sizeof(float) * (size_t)model->net.graph->max_rows * (size_t)model_score_columns(model);
    int capacities =
        model->layout.embedding.list_count ? capacity_number(model->net.graph->max_tokens) + 1 : 1;
    for (int slot = 0; slot < PIPELINE_SLOTS; slot++) {
        session->in_flight[slot] =
            (InFlightBatch){.slot = slot,
                            .features = NEW(Features, model->layout.embedding.engine_count),
                            .packed = packed_open(&model->layout),
                            .graphs = NEW(StepGraphs, capacities),
                            .routed = event_create(device, false),
                            .done = event_create(device, false),
                            .scores = device_alloc(device, MEMORY_PINNED, score_bytes, "scores"),
                            .result = device_alloc(device, MEMORY_PINNED, sizeof(Step), "a step")};
        if (config_has_tasks(model->config)) {
            session->in_flight[slot].task_losses =
                device_alloc(device, MEMORY_PINNED, MOST_TASKS * sizeof(float), "a step");
        }
    }
    session->scores = device_alloc(device, MEMORY_DEVICE, score_bytes, "scores");
    session->step = device_alloc(device, MEMORY_DEVICE, sizeof(Step), "a step");
    session->profile = profile_create(device, model->config->train.profile);
    scope_enter(outer);
}

Session *session_open(Model *model) {
    Scope *scope = scope_open();
    Session *session = NEW(Session, 1);
    session->model = model;
    session->device = device_share(model->platform->device);
    session->main = open_stream(session, true);
    session->unseen = NEW(UnseenCount, model->layout.columns.count);
    if (model->use == MODEL_TRAIN) {
        open_pipeline(session);
    }
    scope_close(scope);
    return session;
}

void session_close(Session *session) {
    scope_free(scope_of(session));
}

Reader *session_open_reader(const Session *session, ReaderSpec spec, bool labelled) {
    const Model *model = session->model;
    spec.transform = &model->transform;
    spec.batch_size = model->config->train.batch_size;
    if (spec.ranks == 0) {
        spec.rank = model->platform->comm->rank;
        spec.ranks = model->platform->comm->size;
    }
    if (model->config->model.times) {
        spec.times = labelled ? TIMES_OF_ITEMS : TIMES_WITH_NEXT;
    }
    spec.held = PIPELINE_SLOTS;
    spec.device = model->platform->device;
    if (labelled) {
        spec.labels = config_label_rules(model->config);
    }
    return reader_open(&spec);
}

static const Batch *next_of_reader(void *reader) {
    return reader_next(reader);
}

Feed session_feed(Reader *reader) {
    return (Feed){.next = next_of_reader, .context = reader};
}

static void *copy_in(Stream *stream, Buffer *buffer, const void *from, size_t bytes) {
    void *to = buffer_fit(stream->device, buffer, bytes, "a batch");
    stream_copy(stream, to, from, bytes);
    return to;
}

static Ids copy_batch(const Session *session, InFlightBatch *batch) {
    const Layout *layout = &session->model->layout;
    const Rows *rows = &batch->input->rows;
    Stream *stream = session->copy;
    size_t count = (size_t)rows->count, bags = (size_t)layout->embedding.bags;
    Ids ids = {.samples = (int)count,
               .singles = copy_in(stream, &batch->singles, rows->sparse,
                                  count * (size_t)layout->embedding.singles * 8)};
    if (bags) {
        ids.host_offsets = rows->bag_offsets;
        ids.bag_id_count = rows->bag_offsets[count * bags];
        ids.bag_offsets =
            copy_in(stream, &batch->bag_offsets, rows->bag_offsets, (count * bags + 1) * 4);
        ids.bag_ids = copy_in(stream, &batch->bag_ids, rows->bag_ids, (size_t)ids.bag_id_count * 8);
    }
    int labels = rows->labels ? session->model->schema.label_count : 0;
    batch->net = (NetBatch){
        .rows = ids.samples,
        .global_rows = batch->input->global_rows,
        .dense = copy_in(stream, &batch->dense, rows->dense, count * (size_t)layout->net.dense * 4),
        .label_count = labels,
        .task_losses = batch->task_losses,
        .labels = labels ? copy_in(stream, &batch->labels, rows->labels, count * (size_t)labels * 4)
                         : NULL,
        .weight = rows->weight ? copy_in(stream, &batch->weight, rows->weight, count * 4) : NULL};
    if (layout->embedding.list_count) {
        batch->net.tokens = histories_pack(&batch->packed, session->model, stream, rows);
        batch->net.histories = batch->packed.histories;
        ids.lists = batch->packed.lists;
    }
    return ids;
}

static void plan(Session *session, const SessionPass *pass, InFlightBatch *batch) {
    Profile *profile = session->profile;
    double began = clock_seconds();
    device_range(session->device, "wait for input");
    heartbeat_wait_begin("the reading of a batch", false);
    batch->input = pass->feed.next(pass->feed.context);
    heartbeat_wait_end();
    device_range(session->device, NULL);
    batch->input_wait = clock_seconds() - began;
    session->input_wait += pass->mode == EMBEDDING_TRAIN ? batch->input_wait : 0;

    profile_begin(profile, session->copy, batch->slot, STAGE_COPY);
    Ids ids = config_ranks_items(session->model->config) ? next_items_pack(session, pass, batch)
                                                         : copy_batch(session, batch);
    profile_end(profile, session->copy, batch->slot, STAGE_COPY);
    stream_follow(session->plan, session->copy);
    profile_begin(profile, session->plan, batch->slot, STAGE_PLAN);
    embedding_plan(session->embedding, session->plan, batch->slot, &ids, pass->mode);
    profile_end(profile, session->plan, batch->slot, STAGE_PLAN);
}

static void exchange_keys(Session *session, const InFlightBatch *batch) {
    profile_begin(session->profile, session->plan, batch->slot, STAGE_EXCHANGE_KEYS);
    embedding_exchange_keys(session->embedding, session->plan, batch->slot);
    profile_end(session->profile, session->plan, batch->slot, STAGE_EXCHANGE_KEYS);
}

static bool evicts(const Session *session, const SessionPass *pass) {
    return pass->mode == EMBEDDING_TRAIN && pass->execute && session_evicts_in_training(session);
}

// The step that the batch's rows note as their last.
static int64_t step_of(const Session *session, const SessionPass *pass,
                       const InFlightBatch *batch) {
    if (pass->keeps_rows) {
        return EMBEDDING_EVERY_STEP;
    }
    return evicts(session, pass) ? pass->first_step + batch->number : 0;
}

static void evict_after(Session *session, const SessionPass *pass, InFlightBatch *batch) {
    int64_t before = tables_stats(session->model->tables).rows.evicted;
    batch->rows = eviction_follow_step(session->eviction, step_of(session, pass, batch));
    if (session->model->layout.embedding.l2 > 0 &&
        tables_stats(session->model->tables).rows.evicted != before) {
        embedding_begin_training(session->embedding, session->main);
    }
}

// A store is not full while expired rows linger in it.
static bool route(Session *session, const SessionPass *pass, InFlightBatch *batch) {
    int64_t step = step_of(session, pass, batch);
    profile_begin(session->profile, session->plan, batch->slot, STAGE_ROUTE);
    bool routed = embedding_route(session->embedding, session->plan, batch->slot, step);
    if (!routed && evicts(session, pass)) {
        eviction_settle(session->eviction, step - 1);
        routed = embedding_route(session->embedding, session->plan, batch->slot, step);
    }
    profile_end(session->profile, session->plan, batch->slot, STAGE_ROUTE);
    event_record(batch->routed, session->plan);
    return routed;
}

static void execute(Session *session, const SessionPass *pass, InFlightBatch *batch) {
    event_await(batch->routed, session->main);
    if (pass->execute) {
        for (int engine = 0; engine < session->model->layout.embedding.engine_count; engine++) {
            batch->features[engine] = embedding_features(session->embedding, batch->slot, engine);
        }
        for (int list = 0; list < session->model->layout.embedding.list_count; list++) {
            batch->packed.histories[list].features =
                embedding_tokens(session->embedding, batch->slot, list);
        }
        batch->net.features = batch->features;
        pass->execute(pass->context, batch);
    }
    event_record(batch->done, session->main);
}

static bool retire(Session *session, const SessionPass *pass, const InFlightBatch *batch) {
    event_sync(session->device, batch->done);
    heartbeat_tick();
    profile_retire(session->profile, batch->slot, pass->mode == EMBEDDING_TRAIN && pass->execute,
                   batch->input_wait);
    return !pass->retire || pass->retire(pass->context, batch);
}

// In turn t the host waits for batch t - 2, whose slot batch t + 2 then takes. Last, behind that
// plan, it routes batch t + 1, since fetching rows makes it wait: the device then has batch t to
// work on. NCCL runs a communicator's operations in the order of their calls, so the keys of batch
// t + 1 go ahead of batch t's collectives. They wait for their plan, which on several ranks
// therefore starts before the many calls of a step.
PassEnd session_run_pass(Session *session, const SessionPass *pass) {
    PassEnd end = {.batches = pass->batches};
    device_select(session->device);
    if (!session->embedding) {
        open_pipeline(session);
    }
    // OpenMP's threads spin between loops, so beside a GPU they leave half the cores to the reader.
    int threads = omp_get_max_threads();
    threads_use(session->device->info.is_host ? threads : (threads + 1) / 2);
    model_take_turn(session->model);
    bool exchanging = session->model->platform->comm->exchanging;
#define HAS(t) ((t) >= 0 && (t) < end.batches)
#define FLIGHT(t) (&session->in_flight[(t) % PIPELINE_SLOTS])
    for (int64_t t = -2; t < end.batches + 2; t++) {
        if (HAS(t + 1) && exchanging) {
            exchange_keys(session, FLIGHT(t + 1));
        }
        if (HAS(t) && !exchanging) {
            execute(session, pass, FLIGHT(t));
        }
        if (HAS(t - 2) && !retire(session, pass, FLIGHT(t - 2))) {
            end.batches = MIN(end.batches, t + 2);
        }
        if (HAS(t + 2)) {
            FLIGHT(t + 2)->number = t + 2;
            plan(session, pass, FLIGHT(t + 2));
        }
        if (HAS(t) && exchanging) {
            execute(session, pass, FLIGHT(t));
        }
        if (HAS(t) && evicts(session, pass)) {
            evict_after(session, pass, FLIGHT(t));
        }
        if (HAS(t + 1) && !route(session, pass, FLIGHT(t + 1))) {
            end = (PassEnd){.batches = t + 1, .store_full = true};
        }
    }
#undef HAS
#undef FLIGHT
    device_drain(session->device);
    fail_pop();
    fail_pop();
    return end;
}
