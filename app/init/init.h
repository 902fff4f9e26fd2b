// A run that starts from the weights of train.init. Unlike a delta (app/load/meaning.h), it may
// change whatever further training can make up for, columns included.
#pragma once

#include "app/checkpoint/checkpoint.h"

// Refuses keys that would give the weights of `init` another meaning than they were trained for.
// Returns the columns to look for in the data, or NULL for bare weights.
Schema *init_check(const Config *config, const Checkpoint *init);

// Once the data has given the columns their form: checks the tables too, and sets the schema's
// `zero_tables`. Returns NULL if the columns and tables are those of `init`.
const ColumnChange *init_find_change(const Config *config, const Checkpoint *init, Schema *schema);

// The old statistics of the columns that stay, and those of the data for the others.
Transform init_inherit_transform(const Config *config, const Manifest *init, Dataset *train);
