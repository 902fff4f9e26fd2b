// Ranks a model's items for each row of a data set. Both calls are collective.
#pragma once

#include "app/model/evaluation.h"
#include "app/model/recommend.h"

// As session_recommend. It leaves out all of a row's items.
bool item_queries_recommend(Session *session, Dataset *data, const Recommending *recommending);

// As session_evaluate, but without `unseen`. A row's last item is its target, and those that the
// model reads before it are left out.
Json *item_queries_evaluate(Session *session, Dataset *data, const EvaluationSpec *evaluation);
