#include "runtime/base/parallel.h"

#include <omp.h>
#include <stdatomic.h>
#include <string.h>

static _Thread_local const Workers *own_workers;

void workers_start(Workers *workers) {
    *workers = (Workers){.scope = scope_current(),
                         .sink = log_sink(),
                         .locale = uselocale(NULL),
                         .outer = own_workers};
}

static const Failure *failure_of(const Workers *workers) {
    while (workers && !workers->failed) {
        workers = workers->outer;
    }
    return workers ? &workers->failure : NULL;
}

bool workers_run(Workers *workers, void (*body)(void *), void *context) {
    if (failure_of(workers)) {
        return false;
    }
    Failure failure;
    const Workers *outer = own_workers;
    own_workers = workers;
    LogSink *sink = log_redirect(workers->sink);
    locale_t locale = uselocale(workers->locale);
    bool done = scope_run(workers->scope, body, context, &failure);
    uselocale(locale);
    log_redirect(sink);
    own_workers = outer;
    if (!done && !atomic_exchange(&workers->failing, true)) {
        workers->failure = failure;
        workers->failed = true;
    }
    return done;
}

void workers_check(const Workers *workers) {
    if (failure_of(workers)) {
        fail_with(failure_of(workers));
    }
}

typedef struct ItemCall {
    void (*item)(void *, int64_t);
    void *context;
    int64_t index;
} ItemCall;

static void call_item(void *context) {
    const ItemCall *call = context;
    call->item(call->context, call->index);
}

void parallel_for(int64_t count, int threads, void (*item)(void *, int64_t), void *context) {
    Workers workers;
    workers_start(&workers);
#pragma omp parallel for schedule(dynamic) num_threads(count > 1 ? threads : 1)
    for (int64_t i = 0; i < count; i++) {
        workers_run(&workers, call_item, &(ItemCall){.item = item, .context = context, .index = i});
    }
    workers_check(&workers);
}

static void restore_threads(void *count) {
    omp_set_num_threads((int)(intptr_t)count);
}

void threads_use(int count) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    fail_push(restore_threads, (void *)(intptr_t)omp_get_max_threads());
    omp_set_num_threads(count);
}

pthread_t thread_start(void *(*run)(void *), void *context) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, context);
    if (error) {
        fail(EXIT_ERROR, "cannot start a thread, for want of memory or threads: %s",
             strerror(error));
    }
    return thread;
}

static void unlock(void *mutex) {
    pthread_mutex_unlock(mutex);
}

void mutex_take(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    fail_push(unlock, mutex);
}
