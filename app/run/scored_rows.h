// What tells the rows that a run is scored on from other rows, whichever columns it reads of them.
#pragma once

#include "app/config/config.h"

// {"labels": [HASH, ...]}, with a hash of each task's labels in their order. Other rows may have
// the same labels if these are sorted, periodic or few, and "columns" then has each column's hash.
Json *scored_rows_describe(const Config *config, Dataset *dataset);
