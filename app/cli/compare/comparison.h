// Two models on the same data: which of their tasks are compared, and by which groups.
#pragma once

#include "app/load/load.h"

// One of the two models, which is not loaded.
typedef struct Contender {
    const char *path;
    const Config *config;
    const Manifest *manifest;
    Dataset *data; // as this model reads it
} Contender;

// A binary task of each model, on one label.
typedef struct TaskPair {
    int tasks[2];
    const char *name; // NULL if neither model has `tasks`
} TaskPair;

typedef struct Comparison {
    const Comm *comm;
    const Names *overrides;
    Contender models[2];
    TaskPair pairs[MOST_TASKS];
    int pair_count;
    int64_t rows;
    const Contender *grouping; // whose reading of the data gives the groups; or NULL
} Comparison;

// Collective. It refuses models that have no AUC in common, and data of which they would read
// different rows. `models` has two paths, and the result points to the arguments.
Comparison *comparison_open(const Comm *comm, char *const *models, const Names *data,
                            const Names *overrides);
