// What a checkpoint would take, without making it.
#pragma once

#include "app/model/model.h"

// About the size of a model's checkpoint with rows[e] embedding rows in engine e.
double checkpoint_bytes(const Layout *layout, const Schema *schema, const double *rows, int ranks);

// The host memory that a rank takes to save its share of them, or only to give their digest.
double checkpoint_buffer_bytes(const Layout *layout, const double *rows, int ranks, bool saving);
