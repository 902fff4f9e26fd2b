// One or more data files as a single sequence of rows that can be read at any position.
#pragma once

#include "data/rows/source.h"
#include "runtime/ranks/comm.h"

typedef struct Dataset Dataset;

// One HDF5 data file, or generated data named "generated:...", with its own columns.
Dataset *dataset_open(const char *path);

// Joins open sources, which it takes over. Every file must supply the dense, sparse and bag columns
// of `columns`, by name, or by position where either has no names, and rows come in that order;
// labels, weights and groups are there if all files have them. `ruled` says that the id formats of
// `columns` are known, so that a file which was converted by others is refused.
Dataset *dataset_from_sources(Source **sources, int count, const Schema *columns, bool ruled);
void dataset_close(Dataset *dataset);

// The rows from `first` up to `end`. The two data sets share their files, and close in any order.
Dataset *dataset_slice(const Dataset *dataset, int64_t first, int64_t end);

// The same rows, with each bag less its last `count` ids.
Dataset *dataset_without_last(const Dataset *dataset, int count);

// Collective. Keeps the share `keep` of the rows whose label is 0, chosen by seed and position.
void dataset_drop_negatives(const Comm *comm, Dataset *dataset, double keep, uint64_t seed);

const Schema *dataset_schema(const Dataset *dataset);
int64_t dataset_rows(const Dataset *dataset);

// Whether the schema's id formats are known to hold, and are not just the default.
bool dataset_has_id_rules(const Dataset *dataset);

// Adds the text that its files have kept of their ids. Returns the name of a file that made its ids
// of text and kept none, or NULL.
const char *dataset_add_id_texts(const Dataset *dataset, IdTexts *texts);

// The memory that the names of its classes take, with each file's own list.
double dataset_class_bytes(const Dataset *dataset);

// The mean size of a row in memory.
double dataset_row_bytes(const Dataset *dataset);

// Of two readings of the same files: the name of a file of which they have other rows, or NULL.
const char *dataset_file_of_other_rows(const Dataset *a, const Dataset *b);

// "FILE: row N", counting from 1, for a message. To be freed.
char *dataset_locate(Dataset *dataset, int64_t row);

// Replaces the content of `rows`, which grows as needed. Any thread may call it.
void dataset_read(Dataset *dataset, int64_t first, int64_t count, Rows *rows);

// A hash of the shape and content, which does not depend on where the files lie. Of a large data
// set it reads a sample, and takes the hashes that its files have recorded.
uint64_t dataset_fingerprint(Dataset *dataset);
