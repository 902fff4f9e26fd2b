// Curves for plots.
#pragma once

#include "runtime/base/json.h"

enum { CURVE_POINTS = 102 };

// {0} is an empty one.
typedef struct Curve {
    int count;
    double x[CURVE_POINTS], y[CURVE_POINTS];
} Curve;

// Adds a point, unless it repeats the last.
void curve_add(Curve *curve, double x, double y);

Json *curve_json(const Curve *curve); // [[x, y], ...]
