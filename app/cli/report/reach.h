// How far a plot goes, so that one wild run does not flatten the others.
#pragma once

#include <stdbool.h>

// How far one run goes from a plot's origin.
typedef struct RunExtent {
    double size;
    int group;     // a group's runs lie side by side
    bool finished; // an unfinished run may be short for that reason alone
} RunExtent;

// A longer run is often meant, so a count or a time may go further than a loss or a score.
enum { WILD_METRIC = 3, WILD_AMOUNT = 10 };

// The largest size that is at most `factor` times the usual one. That is the median over the
// groups, of each one's smallest, and at least `least`.
double reach_of_runs(const RunExtent *extents, int count, double factor, double least);

// The highest of one line's values that is no spike. `values` are finite, and get sorted.
double reach_of_line(double *values, int count);
