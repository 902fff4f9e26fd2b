// The tables of a layout.
#pragma once

#include "app/model/model.h"

// Gives the layout's columns their tables, and those their rows and engines. Returns the number of
// engines. A model has the same ones in training and in scoring.
int table_specs_make(const Config *config, ModelUse use, Layout *layout);

// A model that only scores keeps no state.
Optimizer optimizer_of(const OptimizerKeys *rule, ModelUse use);
