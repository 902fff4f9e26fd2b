#include "app/library/library.h"

#include "app/checkpoint/saved.h"

typedef struct LibraryCall {
    const char *path;
    const Names *overrides;
    Model *model;
    Session *session;
    const Rows *rows;
    Scores *scores;
} LibraryCall;

static void load(void *context) {
    LibraryCall *call = context;
    call->model = model_load(&comm_alone, call->path, call->overrides);
}

Model *library_load(const char *path, const Names *overrides, Failure *failure) {
    LibraryCall call = {.path = path, .overrides = overrides};
    return scope_try(load, &call, failure) ? call.model : NULL;
}

static void open_session(void *context) {
    LibraryCall *call = context;
    call->session = session_open(call->model);
}

Session *library_open_session(Model *model, Failure *failure) {
    LibraryCall call = {.model = model};
    return scope_try(open_session, &call, failure) ? call.session : NULL;
}

static void score(void *context) {
    LibraryCall *call = context;
    *call->scores = session_score(call->session, call->rows);
}

bool library_score(Session *session, const Rows *rows, Scores *scores, Failure *failure) {
    return scope_run(scope_of(session), score,
                     &(LibraryCall){.session = session, .rows = rows, .scores = scores}, failure);
}
