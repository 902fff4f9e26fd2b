#include "app/library/opened.h"

#include "app/inputs/import_spec.h"
#include "app/library/call.h"

#include <stdatomic.h>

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

typedef struct SessionCall {
    DlrmSession *session;
    const void *result;
    void (*body)(void *), *context;
    bool has_session; // and no other call
} SessionCall;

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
    call->body(call->context);
    live_leave(call->session->owner->live);
}

DlrmStatus opened_call(DlrmSession *session, const void *result, void (*body)(void *),
                       void *context) {
    SessionCall call = {.session = session, .result = result, .body = body, .context = context};
    DlrmStatus status = call_run(session ? &session->options : NULL, take_session, &call);
    if (call.has_session) {
        if (session->in_session) { // NOLINT(*NullDereference): it has one
            call_free(session->session);
            session->session = NULL;
            session->in_session = false;
        }
        session->busy = false;
    }
    return status;
}

Session *opened_enter(DlrmSession *session) {
    call_on_tick(NULL, NULL);
    if (!session->session) {
        session->session = session_open(session->owner->live->model);
        scope_move(scope_of(session->session), scope_of(session));
    }
    session->in_session = true;
    return session->session;
}

void opened_leave(DlrmSession *session) {
    session->in_session = false;
    call_on_tick(call_stop_if_asked, NULL);
    call_stop_if_asked(NULL);
}

void *opened_fit_result(DlrmSession *session, size_t bytes) {
    if (bytes > session->result_bytes) {
        size_t room = MAX(bytes, 2 * session->result_bytes);
        session->result = memory_resize(session->result, room, 1);
        session->result_bytes = room;
    }
    return session->result;
}
