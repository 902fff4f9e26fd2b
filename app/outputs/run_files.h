// The names in a run directory, and whether what has such a name is this program's.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RUN_CONFIG_HEADER "# The resolved config of this run, as dlrm wrote it.\n"
#define RUN_EVENTS_PREFIX "events.out.tfevents."
#define RUN_EVENTS_SUFFIX ".dlrm"

bool run_files_is_events(const char *name);

// The step that "step-N" names, or -1.
int64_t run_files_step(const char *name);

// The steps that have an entry in a run's `checkpoints` directory, ascending. To be freed.
int64_t *run_files_steps(const char *checkpoints, int *count);

// Whether a run has begun in `directory`, and whether `path` is a checkpoint's.
bool run_files_mark_a_run(const char *directory);
bool run_files_mark_a_checkpoint(const char *path);

// Whether a run writes or watches `path`, which need not be there yet.
bool run_files_include(const char *path);

// What a checkpoint's directory holds.
typedef struct CheckpointEntries {
    bool has_own, has_foreign;
} CheckpointEntries;

CheckpointEntries run_files_of_checkpoint(const char *path);
