// Converts many files at once, over ranks and threads, and passes over those that are done.
#pragma once

#include "data/dataset/dataset.h"
#include "data/spec/spec.h"

// Changes whenever the input does. It is 0 for a stream, which cannot be known again.
uint64_t conversion_state_of(const char *path);

// Collective. Afterwards every host sees each input as a data file at its output, and the notes on
// them have been printed. With `stamped`, an output records what it was made from, and is kept if
// neither that nor the spec has changed. Returns the number of rows.
int64_t conversion_run(const Comm *comm, const Names *inputs, const Names *outputs,
                       const ImportSpec *spec, bool stamped);

// The file that a stamped output was made from, to be freed; or NULL.
char *conversion_input_of(const char *output);

// Collective. Names the data file of each input, and may set the spec's scratch directory.
typedef Names (*ConversionPlace)(void *context, const Names *inputs, ImportSpec *spec);

// Collective. Opens files as one data set, converting those that cannot be read in place. Where
// some name their classes, the others' labels are read as names too, as they would be in one file.
Dataset *conversion_join(const Comm *comm, const Names *files, const ImportSpec *spec,
                         ConversionPlace place, void *context);
