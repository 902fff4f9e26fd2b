// The items of a model that predicts the next one are the rows of its table, all of which are made
// before the first step. All of this is collective.
#pragma once

#include "app/model/session.h"

// Gives a row to each item of these batches, which every rank gets whole, unless min_count leaves
// it out. Returns the most items that a row has.
int catalogue_make_rows(Session *session, Feed feed, int64_t batches);

// Lists the table's ids in session->catalogue, for training to draw from.
void catalogue_list(Session *session);
