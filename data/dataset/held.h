// Rows in memory as a data set.
#pragma once

#include "data/dataset/dataset.h"

// The rows have only the dense, sparse and bag columns of the schema, and both must outlive it.
// Messages call it `name`.
Dataset *held_dataset(const Rows *rows, const Schema *schema, const char *name);
