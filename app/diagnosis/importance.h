// What a model loses when one of its columns is shuffled among the rows.
#pragma once

#include "app/model/evaluation.h"

// Refuses data with more rows than can be shuffled.
void importance_check(const Dataset *data, const char *name);

// Collective. Adds `importance` and `importance_metric` to the data's `metrics`, which it returns,
// or NULL if the evaluation gave up.
Json *importance_add(Json *metrics, Session *session, Dataset *data,
                     const EvaluationSpec *evaluation);
