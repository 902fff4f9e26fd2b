// A fuzz target is NAME_fuzz.c, with a corpus in the directory NAME. scripts/fuzz.sh runs it under
// libFuzzer, and CTest replays its corpus.
#pragma once

#include "data/rows/rows.h"
#include "data/spec/spec.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

// Whether body(context) comes to its end. Any failure is a finding, but for bad input and for
// weights whose scores overflow.
bool target_accepts(void (*body)(void *), void *context);

// Takes what stands before the first `mark` from `rest`, or else all of it.
Cell target_split(Cell *rest, const char *mark);

// Writes a file in a directory that lasts as long as the process, and returns its path.
char *target_write(const char *name, Cell content);

// The columns y, x, user, item and tags. The bits of `choice` pick among their other uses.
ImportSpec target_spec(size_t choice);

typedef struct RowsHash {
    const Schema *schema;
    uint64_t hash;
} RowsHash;

void target_hash_rows(RowsHash *sum, const Rows *rows);

// A hash of an input's rows, or 0 if it is refused.
uint64_t target_load(const char *path, const ImportSpec *spec);
