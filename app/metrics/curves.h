// Curves for plots.
#pragma once

#include "runtime/base/text.h"

enum { CURVE_POINTS = 102 };

// {0} is an empty one.
typedef struct Curve {
    int count;
    double x[CURVE_POINTS], y[CURVE_POINTS];
} Curve;

typedef struct Curves {
    Curve roc;         // true against false positive rate
    Curve calibration; // mean label against mean prediction
} Curves;

// Adds a point, unless it repeats the last.
void curve_add(Curve *curve, double x, double y);

// Adds `[[x, y], ...]`.
void curve_add_json(Text *text, const Curve *curve);
