// The two parts of a model in a checkpoint. All of this is collective.
#pragma once

#include "app/checkpoint/checkpoint.h"

// Where a checkpoint is being written, and the path that it will have, for messages.
typedef struct Destination {
    const char *partial, *path;
} Destination;

// These fill in this rank's entries of `files`, and return its part of the digest. With a NULL
// destination they only do the latter.
uint64_t dense_save(Model *model, const Destination *to, FileRecord *files);
uint64_t rows_save(Model *model, const Destination *to, FileRecord *files);

void dense_load(const Checkpoint *checkpoint, Model *model, LoadParts parts);
void rows_load(const Checkpoint *checkpoint, Model *model, LoadParts parts);

// Ends the job with EXIT_DIVERGED if a value is not finite. For weights from other programs.
void weights_require_finite(const void *values, Type type, size_t count, const char *path,
                            const char *name);
