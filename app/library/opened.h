// A session that the caller has opened, and the calls that use one.
#pragma once

#include "app/library/loaded.h"
#include "app/model/session.h"
#include "data/arrow/request.h"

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

// As call_run, with the session's options. The body has the session to itself, and no delta changes
// the model meanwhile. A `result` of NULL is refused.
DlrmStatus opened_call(DlrmSession *session, const void *result, void (*body)(void *),
                       void *context);

// These bracket the use of the model. A stop could leave a cache that sessions share half changed,
// so it waits for the second.
Session *opened_enter(DlrmSession *session);
void opened_leave(DlrmSession *session);

// The session's result, with room for so many bytes and with what it held.
void *opened_fit_result(DlrmSession *session, size_t bytes);
