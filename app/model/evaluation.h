// A model's metrics on labelled data. All of this is collective, and returns with the device idle.
#pragma once

#include "app/model/scoring.h"
#include "data/dataset/slices.h"

typedef struct EvaluationSpec {
    // After a batch, and the same on all ranks: whether to give up. It may be NULL.
    bool (*should_stop)(void *context);
    void *context;
    const Slices *slices; // of the data, whose own metrics are added as `slices`; or NULL
    bool without_curves;
    bool quiet; // there is no warning of constant predictions and dead layers
} EvaluationSpec;

// Before an evaluation: refuses data without labels, and warns of tasks that lack theirs. Messages
// call the data `name`.
void model_check_labels(const Model *model, const Schema *data, const char *name);

// Returns NULL if it gave up.
Json *session_evaluate(Session *session, Dataset *data, const EvaluationSpec *evaluation);
