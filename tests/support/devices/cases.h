// The list of models that devices are compared on. Together they use every op, in odd shapes too.
#pragma once

#include "app/model/model.h"

typedef struct ModelCase {
    int dense, singles, bags;
    const char *settings; // KEY=VALUE, separated by spaces
    bool exchange;        // takes the several-rank path on one rank too
    bool large;           // reaches the GPU's tuned kernels, and is slow on a CPU
    bool int8;            // only scores, with random rows of that type
} ModelCase;

extern const ModelCase model_cases[]; // ended by {0}

// Trains the case on a device for `steps` steps on seeded random batches, the last of them short,
// and scores one more. Returns a hash of the losses and scores.
uint64_t case_run(const Comm *comm, const ModelCase *model_case, const char *device,
                  const char *more_settings, int steps);
