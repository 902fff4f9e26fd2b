// The run directory: its lock, its config and its checkpoints. Every rank makes these calls, and
// rank 0 changes the files.
#pragma once

#include "app/checkpoint/checkpoint.h"

// Makes the directory and locks it until the descriptor is closed or the process ends, however it
// ends. Then clears away what a killed job left half written.
int directory_lock(const char *output);

void directory_write_config(const Config *config);

char *directory_checkpoint_path(const char *output, int64_t step); // to be freed

// Collective. The latest checkpoint that is intact, or NULL if the run has none. Damaged ones are
// named and set aside, along with the summary; if all are damaged, the job ends.
Checkpoint *directory_open_latest(const char *output);

// Points the links at these steps, where they were saved, and removes all checkpoints but the best
// and the `keep` latest.
void directory_tidy(const char *output, int64_t latest, int64_t best, int keep);

// Removes one of the directory's own files, if it is there.
void directory_remove(const char *output, const char *name);
