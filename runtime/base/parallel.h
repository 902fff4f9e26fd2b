// Work on other threads, whose failures reach the thread that asked for it.
#pragma once

#include "runtime/base/log.h"
#include "runtime/base/memory.h"

#include <locale.h>
#include <pthread.h>

// Threads that work in the scope, the log and the locale of their starter, and the first of their
// failures.
typedef struct Workers {
    Scope *scope;
    LogSink *sink;
    locale_t locale;
    const struct Workers *outer;  // those that the caller is one of, or NULL
    _Atomic bool failing, failed; // the second once `failure` is written
    Failure failure;
} Workers;

void workers_start(Workers *workers); // in the current scope
// From any thread: calls body(context), unless one of these or the outer workers has failed.
// Returns whether it ran to its end.
bool workers_run(Workers *workers, void (*body)(void *), void *context);
void workers_check(const Workers *workers); // fails if one of them has

// Calls item(context, i) for each i below `count`, on that many of OpenMP's threads.
void parallel_for(int64_t count, int threads, void (*item)(void *, int64_t), void *context);

// Until fail_pop, or a failure, this thread's loops take so many of OpenMP's threads.
void threads_use(int count);

pthread_t thread_start(void *(*run)(void *), void *context);

// Takes the mutex until fail_pop, or a failure.
void mutex_take(pthread_mutex_t *mutex);
