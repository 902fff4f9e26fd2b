// The mean of the AUCs within groups of rows, such as each user's.
#pragma once

#include "app/metrics/ops/ops.h"
#include "runtime/ranks/comm.h"

enum { GROUP_AUC_BYTES = 32 }; // that measuring takes for each of a rank's rows

// The means are over the groups that have both classes, and NaN if there is none.
typedef struct GroupAuc {
    int64_t groups;
    double mean, mean_by_rows;
} GroupAuc;

// Collective, on host memory. A group's rows may lie on any ranks.
GroupAuc groups_measure(const Comm *comm, ScoredRows rows, const uint64_t *groups);
