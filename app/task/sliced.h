// Scores that are kept by the slice of their rows, for each slice's own metrics.
#pragma once

#include "app/task/task.h"

typedef struct SlicedScores SlicedScores;

// It belongs to the current scope. `data` says whether rows have weights and groups.
SlicedScores *sliced_create(const Comm *comm, const Task *tasks, const Schema *data, int slices);

// Adds this rank's rows, each to the slice that `slice_of` gives for it.
void sliced_add(SlicedScores *sliced, const Rows *rows, const Scores *scores,
                const uint16_t *slice_of);

// Collective. A slice's metrics, without curves.
Json *sliced_metrics(SlicedScores *sliced, int slice);
