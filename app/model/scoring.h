// Scoring data with a model. All of this is collective, and returns with the device idle.
#pragma once

#include "app/metrics/metrics.h"
#include "app/model/model.h"
#include "data/dataset/reader.h"

// Gets this rank's part of each batch, in the data's order, on every rank for every batch. With
// two classes `scores` holds a float a row, the log-odds of class 1, corrected for dropped
// non-clicks. With more it holds a ClassScore a row.
typedef void (*ScoreVisitor)(void *context, const Batch *batch, const void *scores);

void scoring_run(Model *model, Dataset *data, bool labelled, ScoreVisitor visit, void *context);

// Scores labelled data, and warns of constant predictions and dead layers. Free with metrics_free.
Metrics scoring_evaluate(Model *model, Dataset *data);

// The same, but it gives up and returns false once `should_stop` says so. That is called after each
// batch, unless it is NULL, and must answer alike on all ranks.
bool scoring_try_to_evaluate(Model *model, Dataset *data, bool (*should_stop)(void *),
                             void *context, Metrics *metrics);
