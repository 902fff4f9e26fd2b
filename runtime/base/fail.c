#include "runtime/base/fail.h"

#include <omp.h>
#include <setjmp.h>

typedef struct Trap {
    jmp_buf landing;
    Failure *failure;
    int undo_count, parallel_level;
} Trap;

typedef struct Undo {
    void (*undo)(void *);
    void *context;
} Undo;

enum { MOST_UNDOS = 16 };

static _Thread_local Trap *trap;
static _Thread_local Undo undos[MOST_UNDOS];
static _Thread_local int undo_count;
static void (*last_resort)(const Failure *);

void fail_set_last_resort(void (*handler)(const Failure *)) {
    last_resort = handler;
}

void fail_push(void (*undo)(void *), void *context) {
    REQUIRE(undo_count < MOST_UNDOS);
    undos[undo_count++] = (Undo){.undo = undo, .context = context};
}

void fail_pop(void) {
    undo_count--;
    undos[undo_count].undo(undos[undo_count].context);
}

// No jump may leave an OpenMP region, so loops that can fail go through parallel_for.
bool fail_is_caught(void) {
    return trap && trap->parallel_level == omp_get_level();
}

void fail_with(const Failure *failure) {
    if (fail_is_caught()) {
        *trap->failure = *failure;
        while (undo_count > trap->undo_count) {
            fail_pop();
        }
        longjmp(trap->landing, 1);
    }
    if (last_resort) {
        last_resort(failure);
    }
    fprintf(stderr, "dlrm: a failure outside any catch: %s\n", failure->message);
    __builtin_trap();
}

void fail(ExitStatus status, const char *format, ...) {
    Failure failure = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure.message, sizeof failure.message, format, arguments);
    va_end(arguments);
    fail_with(&failure);
}

bool fail_trap(void (*body)(void *), void *context, Failure *failure) {
    Trap *outer = trap;
    Trap inner = {.failure = failure, .undo_count = undo_count, .parallel_level = omp_get_level()};
    if (setjmp(inner.landing)) {
        trap = outer;
        return false;
    }
    trap = &inner;
    body(context);
    trap = outer;
    return true;
}
