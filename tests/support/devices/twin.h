// A device that runs every op twice from the same memory: on the CPU, and on another back end. The
// results must agree, and every other byte must be equal, so the whole memory serves as guards.
#pragma once

#include "app/platform/platform.h"

// Registers it as "twin". The other back end's ops run on `other_threads` threads, if it has any.
void twin_register(const Backend *other, int other_threads);

// Starts a case with empty memory. Floats may differ by `tolerance` times their array's size.
void twin_begin(const char *name, double tolerance);

// Fails unless every op has been compared.
void twin_check_coverage(void);

// For twin_results.c. The other back end's copy of what `ours` points to.
void *twin_theirs(const void *ours);

// The two results may differ here in any way.
void twin_accept(const void *ours, size_t bytes);

// They must be close in `columns` values of each of `rows` rows. NULL is skipped.
void twin_near(const void *ours, int64_t rows, int64_t columns, size_t pitch, Type type);

// Compares what the op called `name` may compute otherwise. Other ops must give the same bits.
void twin_compare_results(const char *name, const void *args);
