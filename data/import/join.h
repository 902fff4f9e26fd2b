// Makes one data set of files that can be read at any position, with the columns that a spec wants.
#pragma once

#include "data/dataset/dataset.h"
#include "data/spec/spec.h"

// Opens any input but a table.
Source *join_open_source(const char *path, Format format, const ImportSpec *spec);

// Opens the files that are quick to read in any order, into `sources`, and returns the others. The
// second function fills the gaps that they left, with the data files that they were converted to.
Names join_open_in_place(const Names *files, const ImportSpec *spec, Source **sources);
void join_open_converted(const Names *others, const Names *converted, Source **sources);

// The version of the id rules: the model's, the one that was asked for, or else the oldest that any
// of these sources, which may be NULL, was made by.
int join_id_rules(Source *const *sources, int count, const ImportSpec *spec);

// It takes over the sources.
Dataset *join_sources(Source **sources, int count, const ImportSpec *spec);
