// The rows of a data set, sorted into slices by the text of their row ids.
#pragma once

#include "data/dataset/dataset.h"

enum { MOST_SLICES = 50000 };

typedef struct Slices {
    Names values;     // in UTF-8, with runs of digits in the order of their numbers
    uint16_t *of_row; // each row's place among those
} Slices;

// Collective, and the same on all ranks. More than MOST_SLICES values are bad input, of the column
// `column`. The current scope owns the result.
Slices slices_find(const Comm *comm, Dataset *data, const char *column);
