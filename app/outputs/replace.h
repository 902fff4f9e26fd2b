// An output replaces only an earlier output of its own kind, and never one that the command reads.
#pragma once

#include "runtime/base/files.h"

// The files that a command reads, to be found under any of their names.
typedef struct InputIds {
    FileId *ids;
    int count;
} InputIds;

InputIds input_ids_of(const Names *paths); // "-" is standard input

typedef struct OutputKind {
    const char *name; // "a file of scores"
    bool (*recognise)(const char *path, const void *context);
    const void *context;
} OutputKind;

extern const OutputKind output_data_file;

// Returns the file to write, to be freed: `path`, or what it links to. It refuses to replace an
// input, a run's own file, and anything but an empty file or one of this kind.
char *output_check(const char *path, const OutputKind *kind, const InputIds *inputs);
