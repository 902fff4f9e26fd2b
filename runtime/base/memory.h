// Host memory, and the scopes that own it along with files, threads and a device's resources.
//
// What a thread allocates or holds belongs to its current scope until it is freed or released.
// Freeing a scope releases what it still holds, the latest first, and then frees its memory. That
// cleans up after a failure, and takes apart objects of many parts, such as a config or a session.
// Work that is done once in a scope leaves its small allocations to it.
#pragma once

#include "runtime/base/fail.h"

#include <stddef.h>
#include <stdint.h>

// Zeroed memory for `count` items, for memory_free. Running out of memory is a failure.
__attribute__((returns_nonnull, malloc)) void *memory_alloc(size_t count, size_t size);
// New bytes are not zeroed. The memory stays in its scope.
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_copy(const void *source, size_t bytes);
void memory_free(const void *memory);
size_t memory_taken(const void *memory); // bytes, with the bookkeeping

// Before a variable: it is freed at the end of its block. AUTO names the function, as in
// AUTO(names_free) Names names.
#define AUTO(release) __attribute__((cleanup(release), unused))
#define AUTO_FREE AUTO(memory_free_at)
void memory_free_at(const void *pointer);

#define NEW(Type, count) ((Type *)memory_alloc((size_t)(count), sizeof(Type)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

// Grows an array of `count` items by one, which is zeroed, and gives its address.
#define APPEND(array, count) \
    ((array) = memory_extend(array, count, sizeof(__typeof__(*(array))[1])), &(array)[(count)++])
__attribute__((returns_nonnull)) void *memory_extend(void *memory, int64_t count, size_t size);

typedef struct Scope Scope;

// Makes a scope within the current one, and enters it. scope_close returns to the outer one.
Scope *scope_open(void);
void scope_close(Scope *scope);
void scope_free(Scope *scope); // or NULL
// Gives a scope to another owner. With NULL it lasts until scope_free.
void scope_move(Scope *scope, Scope *owner);
// Opens a scope that is closed and freed at the end of the enclosing block.
#define AUTO_SCOPE AUTO(scope_end) Scope *const block_scope = scope_open()
void scope_end(Scope *const *scope);

Scope *scope_current(void);       // NULL outside any
Scope *scope_enter(Scope *scope); // returns the one that it leaves
Scope *scope_of(const void *memory);

// Calls body(context) within `scope`, and returns false if it failed. The scope keeps what it got.
bool scope_run(Scope *scope, void (*body)(void *), void *context, Failure *failure);
// The same in the current scope, except that a failure frees all that the body has taken.
bool scope_try(void (*body)(void *), void *context, Failure *failure);

// A hold is known by its function and its resource. scope_release ends it and calls the function,
// scope_forget only ends it, and neither minds if it has ended already.
typedef void (*Release)(void *resource, void *context);
void scope_hold(Scope *scope, Release release, void *resource, void *context);
void scope_release(Release release, void *resource);
void scope_forget(Release release, void *resource);
