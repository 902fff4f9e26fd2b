#include "runtime/fail.h"

#include "runtime/files.h"
#include "runtime/sentinel.h"
#include "runtime/text.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

typedef struct Catcher {
    jmp_buf landing;
    Failure *failure;
} Catcher;

static _Thread_local Catcher *catcher;
static pthread_mutex_t partial_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static Names partial_paths;

void fail(ExitStatus status, const char *format, ...) {
    Failure failure = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure.message, sizeof failure.message, format, arguments);
    va_end(arguments);
    if (catcher) {
        *catcher->failure = failure;
        longjmp(catcher->landing, 1);
    }
    sentinel_end_job(&failure);
}

bool fail_catch(void (*body)(void *), void *context, Failure *failure) {
    Catcher *outer = catcher;
    Catcher inner = {.failure = failure};
    if (setjmp(inner.landing)) {
        catcher = outer;
        return false;
    }
    catcher = &inner;
    body(context);
    catcher = outer;
    return true;
}

void fail_removes(const char *path) {
    pthread_mutex_lock(&partial_lock);
    names_add(&partial_paths, path);
    pthread_mutex_unlock(&partial_lock);
}

void fail_keep(const char *path) {
    pthread_mutex_lock(&partial_lock);
    names_remove(&partial_paths, path);
    pthread_mutex_unlock(&partial_lock);
}

void fail_clean_up(void) {
    pthread_mutex_lock(&partial_lock);
    for (int i = 0; i < partial_paths.count; i++) {
        file_remove(partial_paths.items[i]);
    }
    pthread_mutex_unlock(&partial_lock);
}
