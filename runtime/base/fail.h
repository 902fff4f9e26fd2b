// Failures. fail() leaves the work at hand, and comes out at the nearest catch of its thread.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

typedef enum ExitStatus {
    EXIT_DONE = 0,
    EXIT_ERROR = 1,    // anything that is not listed below
    EXIT_INPUT = 2,    // bad usage, config or data
    EXIT_DIVERGED = 3, // a non-finite loss or weight
    EXIT_STOPPED = 4,  // stopped on request, ready to resume
} ExitStatus;

enum { FAIL_MESSAGE_BYTES = 2048 };

typedef struct Failure {
    ExitStatus status;
    bool is_final; // it is no fault of the work at hand, so scope_try passes it on
    char message[FAIL_MESSAGE_BYTES];
} Failure;

// Messages about input read "FILE:LINE: cause", and say what to change where that is known.
__attribute__((noreturn, format(printf, 2, 3))) void fail(ExitStatus status, const char *format,
                                                          ...);
__attribute__((noreturn)) void fail_with(const Failure *failure);

// A condition that only a bug in this program can break. It is checked in every build.
#define REQUIRE(condition) \
    ((condition)           \
         ? (void)0         \
         : fail(EXIT_ERROR, "internal error at %s:%d: %s", __FILE__, __LINE__, #condition))

// Calls body(context), and returns false if it failed. Callers use scope_run and scope_try, which
// also see to what the body held.
bool fail_trap(void (*body)(void *), void *context, Failure *failure);

// Whether a failure here would reach a catch.
bool fail_is_caught(void);

// Pairs that nest, for what only its own thread can undo, such as a lock. fail_pop calls
// undo(context), and so does a failure in between.
void fail_push(void (*undo)(void *), void *context);
void fail_pop(void);

// Where a failure goes on a thread without a catch, which only the program's own threads are.
void fail_set_last_resort(void (*handler)(const Failure *));

#define UNUSED __attribute__((unused)) // of a parameter

// In a function like printf: declares `text`, and writes there what `format` and the rest give.
#define FORMAT_INTO(text, format)                     \
    char text[FAIL_MESSAGE_BYTES]; /* NOLINT */       \
    va_list arguments;                                \
    va_start(arguments, format);                      \
    vsnprintf(text, sizeof(text), format, arguments); \
    va_end(arguments)
