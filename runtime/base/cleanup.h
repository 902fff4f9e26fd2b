// The files to remove if their scope fails or the process is ended. Any thread may make these
// calls.
#pragma once

#include <stdbool.h>

typedef enum CleanupKind {
    CLEANUP_ALWAYS,   // a file or a tree
    CLEANUP_ON_ERROR, // the same, but an interruption leaves it for the next job to go on with
    CLEANUP_IF_EMPTY, // a directory that others may have put files in
} CleanupKind;

void cleanup_add(const char *path, CleanupKind kind);
void cleanup_cancel(const char *path);

// Removes the paths, the latest first. The process must then end: cleanup_add no longer returns.
void cleanup_run(bool interrupted);

// Until fail_pop, cleanup_run waits, so that a path can be made and then added, or made after it
// was added. If cleanup_run has come first, this does not return.
void cleanup_hold_off(void);
