// Ids that a model has no row for. Where a column suddenly has many, its cells are most likely not
// written as they were in training.
#pragma once

#include "app/model/session.h"

// Collective, after a pass that scored `rows` rows: sets session->unseen to that pass's counts.
void session_count_unseen(Session *session, int64_t rows);

// The share of each column's ids in session->unseen, by its name.
Json *session_unseen_shares(const Session *session);

// Takes the shares that the model's validation had from such a map, which may be NULL.
void model_expect_unseen(Model *model, const Json *shares);
double *unseen_read_shares(const Layout *layout, const Json *shares); // by column, in new memory

// Warns of each column whose ids were far more often unknown than in validation or, without one,
// nearly all unknown, once for a model. It judges a column when the session has scored enough rows
// since it last did, so it may follow every request.
void session_warn_of_unseen(Session *session);
