#include "app/model/requests.h"

#include "embedding/lookup.h"
#include "runtime/base/parallel.h"

// Rows at a time: on the CPU as many as keep a layer in the cache, and on a GPU a whole request of
// a usual size. A very wide network takes fewer.
enum { HOST_ROWS = 126, DEVICE_ROWS = 2048, MOST_NET_BYTES = 256 << 20, USUAL_ROWS = 4096 };

struct RequestWork {
    int max_rows;
    Lookup *lookup;
    NetSession net;
    Features *features; // by engine
    Packed packed;      // a part's histories
    IdSpan *spans;
    // The columns of single values pass through the transform, and bags are read where they are.
    Schema raw, transformed;
    Rows part, context;
    float *raw_dense;      // a part's, with the context's filled in
    bool *shared;          // by embedded column
    float *dense, *scores; // of a part. They are pinned, so that the device needs no copy.
    Scores all;
    int64_t capacity; // of `all`, in rows
};

static int rows_at_a_time(const Session *session) {
    NetSpec spec = session->model->layout.net;
    spec.batch_size = session->device->info.is_host ? HOST_ROWS : DEVICE_ROWS;
    while (spec.batch_size > 8 && net_footprint(&spec, 1).scoring_bytes > MOST_NET_BYTES) {
        spec.batch_size /= 2;
    }
    return spec.batch_size;
}

static RequestWork *open_work(Session *session) {
    const Model *model = session->model;
    const Backend *backend = model->platform->backend;
    const Schema *schema = &model->schema;
    Device *device = session->device;
    REQUIRE(model->platform->comm->size == 1);
    int rows = rows_at_a_time(session), columns = model_score_columns(model);
    size_t floats = (size_t)rows * sizeof(float);
    RequestWork *work = NEW(RequestWork, 1);
    *work = (RequestWork){
        .max_rows = rows,
        .lookup = lookup_create(model->tables, device, rows),
        .net = net_open_scoring_session(&model->net, model->platform->comm, device, backend->mlp,
                                        rows),
        .features = NEW(Features, model->layout.embedding.engine_count),
        .packed = packed_open(&model->layout),
        .spans = NEW(IdSpan, (int64_t)rows * model->layout.embedding.list_count),
        .raw = {.dense = schema->dense,
                .sparse = schema->sparse,
                .dense_transformed = schema->dense_transformed},
        .raw_dense = memory_alloc((size_t)schema->dense.count, floats),
        .shared = NEW(bool, model->layout.columns.count),
        .dense =
            device_alloc(device, MEMORY_PINNED, floats * (size_t)schema->dense.count, "a request"),
        .scores = device_alloc(device, MEMORY_PINNED, floats * (size_t)columns, "scores"),
        .all = {.columns = columns, .values = NEW(float, (USUAL_ROWS * columns))},
        .capacity = USUAL_ROWS};
    work->transformed = transform_schema(&model->transform, &work->raw);
    rows_restart(&work->part, &work->transformed, rows);
    rows_restart(&work->context, &work->transformed, 1);
    if (model->layout.embedding.list_count) {
        histories_restart(&work->packed, device, &model->layout.embedding, rows,
                          work->net.pass.graph->max_tokens);
    }
    return work;
}

// Until end_call, the session has its scope, one thread, and its turn at a cache. Returns the scope
// that it leaves.
static Scope *begin_call(Session *session) {
    Scope *outer = scope_enter(scope_of(session));
    device_select(session->device);
    threads_use(1);
    model_take_turn(session->model);
    session->requests = session->requests ? session->requests : open_work(session);
    return outer;
}

static void end_call(Scope *outer) {
    fail_pop();
    fail_pop();
    scope_enter(outer);
}

// The ids of `count` rows from `first` on, whose single values go to `to`.
static Ids transform_rows(const Model *model, RequestWork *work, Rows *to, Rows single_values,
                          const Rows *all, int64_t first) {
    int count = (int)single_values.count;
    rows_restart(to, &work->transformed, count);
    transform_append(&model->transform, to, &work->transformed, &single_values, &work->raw);
    int bags = model->schema.bags.count;
    return (Ids){.samples = count,
                 .singles = to->sparse,
                 .bag_offsets = bags ? all->bag_offsets + first * bags : NULL,
                 .bag_ids = all->bag_ids};
}

// A request names the shared columns as a schema does. A bucket is shared with its dense column.
static void share_context(const Model *model, RequestWork *work, const Request *request,
                          LookupIds *ids) {
    int dense = model->schema.dense.count, sparse = model->schema.sparse.count;
    int buckets = model->layout.embedding.singles - sparse;
    for (int c = 0; c < model->layout.columns.count; c++) {
        work->shared[c] = request->shared[c < sparse             ? dense + c
                                          : c < sparse + buckets ? c - sparse
                                                                 : dense + c - buckets];
    }
    const Rows *context = request->context;
    ids->shared = work->shared;
    ids->context = transform_rows(
        model, work, &work->context,
        (Rows){.count = 1, .dense = context->dense, .sparse = context->sparse}, context, 0);
}

static Rows single_values(const Model *model, RequestWork *work, const Request *request,
                          int64_t first, int count) {
    const Rows *rows = request->rows;
    int dense = model->schema.dense.count, sparse = model->schema.sparse.count;
    Rows part = {.count = count,
                 .dense = dense ? rows->dense + first * dense : NULL,
                 .sparse = sparse ? rows->sparse + first * sparse : NULL};
    if (request->context && request->shared && dense) {
        for (int row = 0; row < count; row++) {
            for (int c = 0; c < dense; c++) {
                work->raw_dense[row * dense + c] =
                    request->shared[c] ? request->context->dense[c] : part.dense[row * dense + c];
            }
        }
        part.dense = work->raw_dense;
    }
    return part;
}

// Returns the tokens of the part's histories.
static int look_up(Session *session, RequestWork *work, LookupIds ids) {
    int lists = session->model->layout.embedding.list_count;
    int tokens = lists ? histories_pack_request(&work->packed, session->model, session->main, &ids,
                                                work->spans)
                       : 0;
    ids.own.lists = work->packed.lists;
    lookup_features(work->lookup, session->main, &ids, work->features);
    for (int list = 0; list < lists; list++) {
        work->packed.histories[list].features = lookup_tokens(work->lookup, list);
    }
    return tokens;
}

// Scores the rows of work->part, which go to `all` from row `first` on.
static void score_part(Session *session, RequestWork *work, const LookupIds *ids, int64_t first) {
    const Config *config = session->model->config;
    int rows = ids->own.samples, dense = work->raw.dense.count;
    if (work->part.dense) {
        memcpy(work->dense, work->part.dense, (size_t)rows * (size_t)dense * sizeof(float));
    }
    NetBatch batch = {.rows = rows,
                      .global_rows = rows,
                      .dense = work->dense,
                      .features = work->features,
                      .histories = work->packed.histories,
                      .scores = work->scores};
    batch.tokens = look_up(session, work, *ids);
    Pass pass = net_pass(&work->net, session->main, &batch, false);
    pass_forward(&pass, PHASE_EARLY);
    pass_forward(&pass, PHASE_LATE);
    stream_sync(session->main);
    lookup_count_unseen(work->lookup, session->unseen);
    Scores part = {.rows = rows, .columns = work->all.columns, .values = work->scores};
    scores_add_offset(&part, config->tasks);
    for (int t = 0; t < config->task_count; t++) {
        memcpy(scores_at(&work->all, config->tasks, t, first),
               scores_at(&part, config->tasks, t, 0),
               (size_t)rows * (size_t)task_score_columns(&config->tasks[t]) * sizeof(float));
    }
}

Scores session_score_request(Session *session, const Request *request) {
    const Model *model = session->model;
    Scope *outer = begin_call(session);
    RequestWork *work = session->requests;
    int64_t rows = work->all.rows = request->rows->count;
    if (rows > work->capacity) {
        work->all.values =
            memory_resize(work->all.values, (size_t)(rows * work->all.columns), sizeof(float));
        work->capacity = rows;
    }
    LookupIds ids = {0};
    if (request->context && request->shared) {
        share_context(model, work, request, &ids);
    }
    for (int64_t first = 0; first < rows; first += work->max_rows) {
        int count = (int)MIN(rows - first, work->max_rows);
        ids.own =
            transform_rows(model, work, &work->part,
                           single_values(model, work, request, first, count), request->rows, first);
        ids.same_context = first > 0;
        score_part(session, work, &ids, first);
    }
    end_call(outer);
    return work->all;
}

void session_embeddings(Session *session, const char *column, const uint64_t *ids, int64_t count,
                        float *out) {
    int number = model_find_column(session->model, column);
    Scope *outer = begin_call(session);
    lookup_embeddings(session->requests->lookup, session->main, number, ids, count, out);
    end_call(outer);
}
