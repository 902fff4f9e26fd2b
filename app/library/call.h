// One call of the library. It runs under a catch, in a scope of its own and in the "C" locale, with
// its messages going to the caller's callback.
#pragma once

#include "app/library/dlrm.h"
#include "runtime/base/names.h"

// Calls body(context), and then frees all that it has not taken out with scope_move.
DlrmStatus call_run(const DlrmOptions *options, void (*body)(void *), void *context);

// Frees the scope of an object, or does nothing with NULL.
void call_free(void *object);

// What a call does at each heartbeat_tick of its thread, after it has asked the caller. At first
// that is call_stop_if_asked. NULL is nothing, for work that must not be left half done.
void call_on_tick(void (*act)(void *), void *context);
void call_stop_if_asked(void *unused);

// Gives the caller's `progress` its turn, if that is due, and says whether it has ever asked to
// stop.
bool call_is_asked_to_stop(void *unused);
DlrmProgress *call_progress(void); // what it gets

// The threads of calls that name no number, unless OMP_NUM_THREADS does.
void call_share_cores(int threads);

// Refuses a NULL.
#define CALL_REQUIRE(argument, name) \
    ((argument) ? (void)0 : fail(EXIT_INPUT, "%s must not be NULL", name))

static inline Names call_names(const char *const *list_or_null) {
    return list_or_null ? names_of(list_or_null) : (Names){0};
}
