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
