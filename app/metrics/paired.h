// Whether two models' AUCs on the same rows differ: DeLong's paired test, and Obuchowski's form of
// it for rows that come in groups. It has the same bits on any number of ranks and threads.
#pragma once

#include "runtime/ranks/comm.h"

enum { PAIRED_NO_LABEL = 2 }; // the class of a row that does not count

// This rank's rows, in host memory. All ranks together have at most AUC_MOST_PLACED.
typedef struct PairedRows {
    uint32_t *keys[2]; // each model's score_key, which the test overwrites
    uint8_t *classes;
    uint64_t *groups; // or NULL, where each row is a group of its own
    int64_t count;
} PairedRows;

// A value is NaN where the rows do not define it.
typedef struct PairedTest {
    int64_t rows[2];            // of each class
    int64_t groups;             // that have a row
    int64_t groups_with[2];     // a row of each class
    double aucs[2], difference; // the second less the first
    double error, p_value;      // of the difference, on two sides
} PairedTest;

// Collective. A group's rows may lie on any ranks.
PairedTest paired_test(const Comm *comm, const PairedRows *rows);
