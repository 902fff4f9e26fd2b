// The exact AUC over the rows of all ranks, with its standard error and its curve.
#pragma once

#include "app/metrics/curves.h"
#include "app/platform/platform.h"

// For each row of the rarer class.
enum { AUC_DEVICE_BYTES = 16, AUC_HOST_BYTES = 12 };

// What a measurement needs besides the rows, kept for the next, on the handle of its stream. {0} is
// an empty one.
typedef struct AucWork {
    Buffer device, pinned;
} AucWork;

typedef struct Auc {
    double value; // NaN with a class absent
    double error; // DeLong's; NaN unless each class has two rows
    Curve roc;
} Auc;

// Collective. `rows` lie where the device can read them, and `positives` of them are of class 1.
// All ranks together have fewer than 2^32.
Auc auc_measure(const Platform *platform, Stream *stream, AucWork *work, ScoredRows rows,
                int64_t positives);

enum { AUC_MOST_PLACED = INT32_MAX }; // rows of all ranks

// Collective. Returns the AUC, and replaces each row's key with its placement: twice the rows of
// the other class below it, plus those tied with it. This rank has `class_rows` of class 0 and of
// class 1, and neither is absent on all. Rows of any other class do not count.
double auc_place(const Platform *platform, uint32_t *keys, const uint8_t *classes, int64_t count,
                 const int64_t *class_rows);
