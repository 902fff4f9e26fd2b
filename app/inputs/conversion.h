// Converts many files at once, over ranks and threads, and passes over those that are done.
#pragma once

#include "data/import/spec.h"

// Changes whenever the input does. It is 0 for a stream, which cannot be known again.
uint64_t conversion_state_of(const char *path);

// Collective. Afterwards every host sees each input as a data file at its output, and the notes on
// them have been printed. With `stamped`, an output records what it was made from, and is kept if
// neither that nor the spec has changed. Returns the number of rows.
int64_t conversion_run(const Names *inputs, const Names *outputs, const ImportSpec *spec,
                       bool stamped);
