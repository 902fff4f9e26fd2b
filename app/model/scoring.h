// Scoring a data set with a session. All of this is collective, and returns with the device idle.
#pragma once

#include "app/model/session.h"
#include "app/task/task.h"

// Gets this rank's part of each batch, in the data's order, on every rank for every batch. False,
// which must be the same on all ranks, ends the scoring.
typedef bool (*ScoreVisitor)(void *context, const Batch *batch, const Scores *scores);

// These return whether they came to the end of the data.
bool session_score_fed(Session *session, Feed feed, int64_t batches, ScoreVisitor visit,
                       void *context);
bool session_score_all(Session *session, Dataset *data, bool labelled, ScoreVisitor visit,
                       void *context);
// Without labels, and the network still holds the batch that the visitor gets.
bool session_score_in_turn(Session *session, Dataset *data, ScoreVisitor visit, void *context);

// Before an evaluation: refuses data without labels, and warns of tasks that lack theirs. Messages
// call the data `name`.
void model_check_labels(const Model *model, const Schema *data, const char *name);

// Scores labelled data, and warns of constant predictions and dead layers. It gives up and returns
// NULL once should_stop(context), which may be NULL, says so after a batch, as it must on all
// ranks.
Json *session_evaluate(Session *session, Dataset *data, bool (*should_stop)(void *), void *context);
