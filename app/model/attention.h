// From model.attention to a layout's histories.
#pragma once

#include "app/model/model.h"

// For each column, the column of its query, or -1 if it is no history. `singles` of the columns
// have one id a row.
int *attention_find_queries(const Config *config, const Names *columns, int singles);

// Gives the layout, which has its tables, a list of tokens for each history.
void attention_add_lists(const Config *config, Layout *layout);
