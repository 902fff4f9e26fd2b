// An output appears whole or not at all. It is written under a hidden name beside its own, which a
// failure or a signal removes, and which the next job removes after a kill.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Partial {
    char *path;     // the hidden name
    char *target;   // the output's own, which messages use
    int descriptor; // of a file, which is locked while it is open; else -1
} Partial;

// A new, empty file. No two jobs get the same.
Partial partial_file(const char *target);

// Only a name, at which the caller makes a directory or a link. It must hold a claim on the place.
Partial partial_name(const char *target);

// Syncs the output, and renames it over whatever file or link has its name.
void partial_commit(Partial *partial);
void partial_discard(Partial *partial);

// partial_file, one write and partial_commit.
void partial_write_whole(const char *target, const void *bytes, size_t count);

// Whether a directory's entry is the hidden name of an output.
bool partial_is_name(const char *entry);

// Removes what killed jobs left of the outputs in `directory` whose names `is_ours` accepts.
void partial_sweep(const char *directory, bool (*is_ours)(const char *name, const void *context),
                   const void *context);
void partial_sweep_one(const char *target);
