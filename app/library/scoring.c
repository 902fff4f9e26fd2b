#include "app/diagnosis/diagnosis.h"
#include "app/inputs/import_spec.h"
#include "app/inputs/inputs.h"
#include "app/library/call.h"
#include "app/library/data.h"
#include "app/library/loaded.h"
#include "app/model/recommend.h"
#include "app/model/requests.h"
#include "app/model/unseen.h"
#include "data/dataset/held.h"

#include <stdatomic.h>

struct DlrmSession {
    DlrmModel *owner;
    const Model *model;
    DlrmOptions options;
    RequestReader *reader;
    Session *session;  // NULL after a failure within it, until it is needed
    bool in_session;   // a failure would be one
    _Atomic bool busy; // with a call
    void *result;
    size_t result_bytes; // of room
};

typedef struct SessionCall {
    DlrmSession *session;
    void (*body)(struct SessionCall *call);
    const DlrmData *data, *context;
    const char *column;
    int64_t k;
    bool importance;
    void *result;
    bool has_session; // and no other call
    int64_t rows;     // scored so far
    Dataset *dataset; // that has them, or NULL
} SessionCall;

// A stop could leave a cache that sessions share half changed, so it waits for leave_session.
static Session *enter_session(DlrmSession *session) {
    call_on_tick(NULL, NULL);
    if (!session->session) {
        session->session = session_open(session->owner->live->model);
        scope_move(scope_of(session->session), scope_of(session));
    }
    session->in_session = true;
    return session->session;
}

static void leave_session(DlrmSession *session) {
    session->in_session = false;
    call_on_tick(call_stop_if_asked, NULL);
    call_stop_if_asked(NULL);
}

static void *fit_result(DlrmSession *session, size_t bytes) {
    if (bytes > session->result_bytes) {
        size_t room = MAX(bytes, 2 * session->result_bytes);
        session->result = memory_resize(session->result, room, 1);
        session->result_bytes = room;
    }
    return session->result;
}

typedef struct OpenCall {
    DlrmModel *model;
    const DlrmOptions *options;
    DlrmSession **session;
} OpenCall;

static void open_session(void *context) {
    const OpenCall *call = context;
    CALL_REQUIRE(call->session, "session");
    *call->session = NULL;
    CALL_REQUIRE(call->model, "model");
    const Model *model = call->model->live->model;
    Scope *scope = scope_open();
    ImportSpec *spec = NEW(ImportSpec, 1);
    *spec = import_spec_of(model->config, &model->schema, LABEL_IGNORED);
    DlrmSession *session = NEW(DlrmSession, 1);
    *session = (DlrmSession){.owner = call->model,
                             .model = model,
                             .options = call->options ? *call->options : (DlrmOptions){0},
                             .reader = request_reader_open(spec),
                             .session = session_open(call->model->live->model),
                             .result = memory_alloc(0, 1)};
    scope_move(scope, NULL);
    call->model->users++;
    *call->session = session;
}

DlrmStatus dlrm_session_open(DlrmModel *model, const DlrmOptions *options, DlrmSession **session) {
    return call_run(options, open_session,
                    &(OpenCall){.model = model, .options = options, .session = session});
}

void dlrm_session_close(DlrmSession *session) {
    if (session) {
        DlrmModel *owner = session->owner;
        call_free(session);
        dlrm_model_close(owner);
    }
}

static void take_session(void *context) {
    SessionCall *call = context;
    CALL_REQUIRE(call->session, "session");
    CALL_REQUIRE(call->result, "the place for the result");
    call->has_session = !atomic_exchange(&call->session->busy, true);
    if (!call->has_session) {
        fail(EXIT_INPUT, "this session is at work in another call; open one for each thread");
    }
    GateVisit visit;
    live_enter(call->session->owner->live, &visit);
    call->body(call);
    live_leave(call->session->owner->live);
}

static DlrmStatus run_in_session(SessionCall *call) {
    DlrmSession *session = call->session;
    DlrmStatus status = call_run(session ? &session->options : NULL, take_session, call);
    if (call->has_session) {
        if (session->in_session) { // NOLINT(*NullDereference): it has one
            call_free(session->session);
            session->session = NULL;
            session->in_session = false;
        }
        session->busy = false;
    }
    return status;
}

// Sessions share the model's config, so the frame goes in a copy.
static const Config *config_with_data(const SessionCall *call, Names *paths) {
    Frame *frames = NEW(Frame, 2);
    *paths = data_paths(call->data, "data", frames);
    Config *config = memory_copy(call->session->model->config, sizeof *config);
    config->data.import.frames = frames;
    return config;
}

static Dataset *open_data(const SessionCall *call) {
    Names paths;
    const Config *config = config_with_data(call, &paths);
    return inputs_open_unlabelled(&comm_alone, config, &paths, &call->session->model->schema);
}

__attribute__((noreturn)) static void fail_on_score(const SessionCall *call) {
    scores_fail_at(call->dataset ? dataset_locate(call->dataset, call->rows)
                                 : text_format("row %lld", (long long)call->rows + 1));
}

static void add_outputs(SessionCall *call, const Scores *scores) {
    const Config *config = call->session->model->config;
    size_t columns = (size_t)call->session->owner->info.output_count;
    double *all =
        fit_result(call->session, (size_t)(call->rows + scores->rows) * columns * sizeof(double));
    for (int64_t row = 0; row < scores->rows; row++, call->rows++) {
        double *outputs = all + (size_t)call->rows * columns;
        for (int t = 0; t < config->task_count; t++) {
            const TaskKind *kind = task_kind(&config->tasks[t]);
            kind->predict(scores_at(scores, config->tasks, t, row), outputs);
            for (int i = 0; i < kind->output_count; i++) {
                if (!isfinite(*outputs++)) {
                    fail_on_score(call);
                }
            }
        }
    }
}

static bool add_batch(void *call, UNUSED const Batch *batch, const Scores *scores) {
    add_outputs(call, scores);
    return !call_is_asked_to_stop(NULL);
}

static void score_request(void *context, const Request *request) {
    SessionCall *call = context;
    Scores scores = session_score_request(enter_session(call->session), request);
    call_is_asked_to_stop(NULL);
    leave_session(call->session);
    add_outputs(call, &scores);
}

static void score(SessionCall *call) {
    DlrmSession *session = call->session;
    DlrmScores *scores = call->result;
    *scores = (DlrmScores){0};
    model_check_scores(session->model, "call recommend");
    data_check(call->data, "data");
    if (call->data->paths && !call->context) {
        call->dataset = open_data(call);
        session_score_all(enter_session(session), call->dataset, false, add_batch, call);
    } else {
        request_read(session->reader, data_stream(call->data, "data"),
                     call->context ? data_stream(call->context, "context") : NULL, score_request,
                     call);
    }
    session_warn_of_unseen(enter_session(session));
    leave_session(session);
    *scores = (DlrmScores){.rows = call->rows,
                           .columns = session->owner->info.output_count,
                           .values = session->result};
}

DlrmStatus dlrm_score(DlrmSession *session, const DlrmData *data, const DlrmData *context,
                      DlrmScores *scores) {
    return run_in_session(&(SessionCall){
        .session = session, .body = score, .data = data, .context = context, .result = scores});
}

// The lines lie in the session's result, and their items' text follows them there at the end.
typedef struct Listing {
    DlrmSession *session;
    int64_t count;
    Text items;
} Listing;

static void add_recommended(void *context, const Recommended *run) {
    Listing *listing = context;
    DlrmRecommendation *lines =
        fit_result(listing->session, (size_t)(listing->count + run->rows * run->k) * sizeof *lines);
    for (int64_t row = 0; row < run->rows; row++) {
        const Ranked *best = run->best + row * run->k;
        for (int place = 0, count = recommended_count(run, row); place < count; place++) {
            ShortString number;
            const char *item = model_item_text(listing->session->model, best[place].id, &number);
            text_add_bytes(&listing->items, item, strlen(item) + 1);
            lines[listing->count++] = (DlrmRecommendation){.row = run->first + row,
                                                           .rank = place + 1,
                                                           .number = (int64_t)best[place].id,
                                                           .score = best[place].score};
        }
    }
}

static const DlrmRecommendation *finish_listing(const Listing *listing) {
    DlrmRecommendation *lines = fit_result(
        listing->session, (size_t)listing->count * sizeof *lines + listing->items.length);
    char *item = memcpy(lines + listing->count, listing->items.chars, listing->items.length);
    for (int64_t i = 0; i < listing->count; i++, item += strlen(item) + 1) {
        lines[i].item = item;
    }
    return lines;
}

typedef struct HeldRows {
    Schema schema;
    Rows rows;
} HeldRows;

static void hold_request(void *context, const Request *request) {
    HeldRows *held = context;
    rows_append(&held->rows, request->rows, &held->schema, 0, request->rows->count);
}

static Dataset *hold_data(const SessionCall *call) {
    HeldRows *held = NEW(HeldRows, 1);
    held->schema = schema_inputs(&call->session->model->schema);
    rows_restart(&held->rows, &held->schema, 0);
    request_read(call->session->reader, data_stream(call->data, "data"), NULL, hold_request, held);
    return held_dataset(&held->rows, &held->schema, "the frame");
}

static void recommend(SessionCall *call) {
    DlrmSession *session = call->session;
    DlrmRecommendations *result = call->result;
    *result = (DlrmRecommendations){0};
    if (call->k < 1 || call->k > RANKING_MAX_K) {
        fail(EXIT_INPUT, "k must be a whole number from 1 to %d", RANKING_MAX_K);
    }
    model_check_ranking(session->model);
    data_check(call->data, "data");
    Dataset *data = call->data->paths ? open_data(call) : hold_data(call);
    Listing listing = {.session = session};
    text_add_bytes(&listing.items, "", 0);
    session_recommend(enter_session(session), data,
                      &(Recommending){.k = (int)call->k,
                                      .visit = add_recommended,
                                      .should_stop = call_is_asked_to_stop,
                                      .context = &listing});
    session_warn_of_unseen(session->session);
    leave_session(session);
    *result = (DlrmRecommendations){.count = listing.count,
                                    .lines = finish_listing(&listing),
                                    .numbers = model_items_are_numbers(session->model)};
}

DlrmStatus dlrm_recommend(DlrmSession *session, const DlrmData *data, int64_t k,
                          DlrmRecommendations *recommendations) {
    return run_in_session(&(SessionCall){
        .session = session, .body = recommend, .data = data, .k = k, .result = recommendations});
}

static void evaluate(SessionCall *call) {
    DlrmSession *session = call->session;
    const char **text = call->result;
    *text = NULL;
    Names paths;
    const Config *config = config_with_data(call, &paths);
    Diagnosis diagnosis = {
        .by = call->column, .importance = call->importance, .should_stop = call_is_asked_to_stop};
    diagnosis_open(&diagnosis, session->model, config, &paths);
    Json *metrics = diagnosis_run(&diagnosis, enter_session(session));
    leave_session(session);
    const char *line = json_line(metrics);
    *text = memcpy(fit_result(session, strlen(line) + 1), line, strlen(line) + 1);
}

DlrmStatus dlrm_evaluate(DlrmSession *session, const DlrmData *data, const char **metrics) {
    return dlrm_diagnose(session, data, NULL, 0, metrics);
}

DlrmStatus dlrm_diagnose(DlrmSession *session, const DlrmData *data, const char *by, int importance,
                         const char **metrics) {
    return run_in_session(&(SessionCall){.session = session,
                                         .body = evaluate,
                                         .data = data,
                                         .column = by,
                                         .importance = importance,
                                         .result = metrics});
}

static void look_up(SessionCall *call) {
    DlrmSession *session = call->session;
    DlrmEmbeddings *embeddings = call->result;
    *embeddings = (DlrmEmbeddings){0};
    CALL_REQUIRE(call->column, "column");
    int dim = model_embedding_dim(session->model, call->column);
    int64_t count;
    const uint64_t *ids =
        request_read_ids(session->reader, data_stream(call->data, "ids"), call->column, &count);
    float *values = fit_result(session, (size_t)count * (size_t)dim * sizeof(float));
    session_embeddings(enter_session(session), call->column, ids, count, values);
    leave_session(session);
    *embeddings = (DlrmEmbeddings){.rows = count, .dim = dim, .values = values};
}

DlrmStatus dlrm_embeddings(DlrmSession *session, const char *column, const DlrmData *ids,
                           DlrmEmbeddings *embeddings) {
    return run_in_session(&(SessionCall){
        .session = session, .body = look_up, .data = ids, .column = column, .result = embeddings});
}
