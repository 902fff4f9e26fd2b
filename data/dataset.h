// One or more data files as a single sequence of rows that can be read at any position.
#pragma once

#include "data/rows.h"

typedef struct Dataset Dataset;

// Opens HDF5 data files, or generated data named "generated:...". With `columns`, every file must
// supply that schema's dense, sparse and bag columns, by name, or by position where either has no
// names, and rows come in its order; labels, weights and groups are there if all files have them.
// Without, the first file decides. `origins` gives each file's name for messages, or is NULL.
Dataset *dataset_open(const Names *paths, const Names *origins, const Schema *columns);
void dataset_close(Dataset *dataset);

// Keeps only the rows from `first` up to `end`.
void dataset_restrict(Dataset *dataset, int64_t first, int64_t end);

// Collective. Keeps the share `keep` of the rows whose label is 0, chosen by seed and position.
void dataset_drop_negatives(Dataset *dataset, double keep, uint64_t seed);

const Schema *dataset_schema(const Dataset *dataset);
int64_t dataset_rows(const Dataset *dataset);

// Replaces the content of `rows`, which grows as needed. Any thread may call it.
void dataset_read(Dataset *dataset, int64_t first, int64_t count, Rows *rows);

// A quick hash of the shape and content. It does not depend on where the files lie.
uint64_t dataset_fingerprint(Dataset *dataset);
