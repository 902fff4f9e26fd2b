// The numbers that change with every training step. They lie in device memory, at one address, so
// that one graph serves every step.
#pragma once

#include "optim/rules.h"

typedef struct Step {
    // Set before the step.
    int64_t number;        // from 1
    Rate dense, embedding; // the latter is the first table's
    float gradient_scale;  // 1, until clipping lowers it

    // Set by the step, on each rank for its own part.
    float loss;              // this rank's part of the batch's mean loss
    double squared_norms[2]; // for clipping: of the dense and of the embedding gradients
    int64_t bad_weight;      // an update that writes a non-finite weight stores 1 here
} Step;

enum { NORM_DENSE, NORM_EMBEDDING };
