// The two parts of a model in a checkpoint. All of this is collective, and leaves its buffers to
// the current scope.
#pragma once

#include "app/checkpoint/arrays.h"
#include "app/checkpoint/checkpoint.h"

// Where a checkpoint is being written, and the path that it will have, for messages.
typedef struct Destination {
    const char *partial, *path;
} Destination;

static inline ArrayWriter *destination_open(const Destination *to, int file) {
    return array_writer_open(manifest_file_path(to->partial, file),
                             manifest_file_path(to->path, file));
}

// These fill in this rank's entries of `files`. Rows are read only once, so that gives their digest
// too.
void dense_save(Model *model, const Destination *to, FileRecord *files);
uint64_t rows_save(Model *model, int64_t step, const Destination *to, FileRecord *files);

// This rank's part of the digest.
uint64_t dense_digest(Model *model);
uint64_t rows_digest(Model *model);

void dense_load(const Checkpoint *checkpoint, Model *model, LoadParts parts);
void rows_load(const Checkpoint *checkpoint, Model *model, LoadParts parts);

// Ends the job with EXIT_DIVERGED if a value is not finite. For weights from other programs.
void weights_require_finite(const void *values, Type type, size_t count, const char *path,
                            const char *name);
