// From the paths that a user gives to data sets: globs and directories are expanded, other formats
// are converted into the cache, and splits are cut. All of this is collective. The lists
// of paths that it makes on the way are left to the current scope.
#pragma once

#include "app/config/config.h"

typedef struct Splits {
    Dataset *train, *valid, *test; // the last two may be NULL
} Splits;

// `columns` is the schema of a model that exists already, whose columns, id rules and classes the
// data must follow, or NULL to let the config and the training data decide.
Splits inputs_open_splits(const Comm *comm, const Config *config, const Schema *columns);

// Data to evaluate a model with these columns on. It may lack labels.
Dataset *inputs_open(const Comm *comm, const Config *config, const Names *paths,
                     const Schema *columns);

// The same for predictions: labels in text are not read, and data.row_id is.
Dataset *inputs_open_unlabelled(const Comm *comm, const Config *config, const Names *paths,
                                const Schema *columns);

// The transform that the config asks for, with the statistics of the training data.
Transform inputs_fit_transform(const Config *config, Dataset *train);

// A range that the data does not have is bad input, of the key or option `key`.
Dataset *inputs_slice(const Dataset *dataset, const RowRange *range, const char *key);
