// A run's checkpoints: which there are, which to resume from, their links and their pruning. Every
// rank makes these calls, and rank 0 changes the files.
#pragma once

#include "app/checkpoint/checkpoint.h"

typedef struct Saves {
    const Comm *comm;
    const char *output;
    int64_t *steps; // on rank 0: those that pruning may remove, ascending
    int count;
} Saves;

// The directory must be claimed.
Saves saves_open(const Comm *comm, const char *output);

char *saves_path(const Saves *saves, int64_t step);

// Collective. The latest checkpoint that is intact, or NULL if the run has none. Damaged ones are
// named and set aside, along with the summary; if all are damaged, the job ends.
Checkpoint *saves_open_latest(Saves *saves);

// Makes the links that are missing, as in a copy of a finished run.
void saves_restore_links(const Saves *saves, int64_t latest, int64_t best);

// Points the links at these steps, where they were saved, and removes all checkpoints but the best
// and the `keep` latest; 0 keeps all. One that a job is reading stays until a later call.
void saves_tidy(Saves *saves, int64_t latest, int64_t best, int keep);
