// What a run refuses, or warns of, before its first step. All of this is collective.
#pragma once

#include "app/run/run.h"

// The output must hold this experiment, or none. `latest` may be NULL.
void preflight_check_experiment(const Run *run, const Checkpoint *latest);

// Records the data's fingerprints in the progress. On a resume they must be as they were.
void preflight_check_fingerprints(Run *run, bool resuming);

// Of the keys that need validation data.
void preflight_check_valid_data(const Run *run);

// These need the model: its checkpoints must fit the disk, and its columns' names a manifest.
void preflight_check_room(const Run *run);
void preflight_check_column_names(const Run *run);
