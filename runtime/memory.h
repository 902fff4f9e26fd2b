// Host memory. No function here returns NULL: running out of memory ends the job.
#pragma once

#include <stddef.h>

// Zeroed memory for `count` items, to be released with free().
__attribute__((returns_nonnull, malloc)) void *memory_alloc(size_t count, size_t size);

// realloc() for `count` items. New bytes are not zeroed.
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t size);

__attribute__((returns_nonnull)) void *memory_copy(const void *source, size_t bytes);

// Bytes that this process can still take, by the host, its control group and `ulimit -d`.
size_t memory_available(void);

// The most resident memory that this process has held.
size_t memory_peak(void);

#define NEW(Type, count) ((Type *)memory_alloc((size_t)(count), sizeof(Type)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
