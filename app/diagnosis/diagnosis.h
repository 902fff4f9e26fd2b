// What `dlrm eval` and the library give: the metrics of some data, and on request those of its
// slices and the importance of its columns. Both calls are collective.
#pragma once

#include "app/model/evaluation.h"

typedef struct Diagnosis {
    const char *by; // the column whose values give the slices, or NULL
    bool importance;
    bool (*should_stop)(void *unused); // as in EvaluationSpec
    // What diagnosis_open makes, in the current scope:
    Dataset *data;
    Slices slices;
} Diagnosis;

// Reads the data by `config`, the model's or a copy with frames, and refuses what has no meaning.
void diagnosis_open(Diagnosis *diagnosis, const Model *model, const Config *config,
                    const Names *paths);

// The result has no curves. It is NULL if the work was given up.
Json *diagnosis_run(const Diagnosis *diagnosis, Session *session);
