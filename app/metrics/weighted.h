#pragma once

#include "app/metrics/ops/ops.h"
#include "runtime/ranks/comm.h"

enum { WEIGHTED_AUC_BYTES = 20 }; // that measuring takes for each row of the rarer class

// Collective, on host memory. The AUC in which a pair of rows counts as the product of their
// weights, or NaN if a class has no weight. Every rank holds the rows of `rare_class` meanwhile.
double weighted_auc_measure(const Comm *comm, ScoredRows rows, const float *weights,
                            uint8_t rare_class);
