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
