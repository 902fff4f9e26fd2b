// A data set in which one column has been shuffled among all rows.
#pragma once

#include "data/dataset/dataset.h"

// The names of the columns that can be shuffled, each once. A list of dense values is one column,
// unless its values are named in `apart`.
Names shuffled_columns(const Schema *schema, const Names *apart);

// Row r has the column's cell of row donors[r], in each of the column's roles as an input. Labels,
// weights and groups stay. The result holds all those cells in memory, and the current scope owns
// it.
Dataset *shuffled_dataset(Dataset *data, const char *column, const Names *apart,
                          const int32_t *donors);
