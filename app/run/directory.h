// The run directory: whose it is, and its config.
#pragma once

#include "app/config/config.h"
#include "runtime/base/lock.h"

// Where a config comes from a run that has been copied or moved, `output` still names the old
// place. Returns the run's new one, or NULL if `output` holds. Collective.
char *directory_of_moved_run(const Comm *comm, const Config *config);

// Collective. Makes the directory and claims it, and refuses one in which the run would touch
// another program's files. Then clears away what a killed job left half written.
Claim *directory_claim(const Comm *comm, const char *output);

// These are for rank 0.
void directory_write_config(const Config *config);
void directory_remove_summary(const char *output);
