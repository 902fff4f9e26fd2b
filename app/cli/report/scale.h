// The range of a chart's axis.
#pragma once

#include "app/cli/report/chart.h"

// Maps the values from `low` to `high`, which are multiples of `tick`, to a side of the plot.
typedef struct Scale {
    double low, high, tick, from, to;
} Scale;

// Of x for a `side` of 0, and of y for 1. `low` stays above `high` if there are no points.
Scale scale_fit(const Chart *chart, int side, double from, double to);

bool scale_holds(const Scale *scale, double value);
double scale_place(const Scale *scale, double value); // far outside for an infinite one

// The points of a line before this one may lie above the plot.
int scale_first_settled(const Chart *chart, const Series *series);
