#include "app/cli/report/reach.h"

#include "runtime/base/memory.h"

#include <math.h>
#include <stdlib.h>

static int compare_numbers(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

// Of two middle values, the lower.
static double sort_for_median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare_numbers);
    return values[(count - 1) / 2];
}

double reach_of_runs(const RunExtent *extents, int count, double factor, double least) {
    bool any_finished = false;
    for (int i = 0; i < count; i++) {
        any_finished |= extents[i].finished;
    }
    AUTO_FREE double *smallest = NEW(double, count);
    int groups = 0;
    for (int i = 0, group = -1; i < count; i++) {
        if (extents[i].finished || !any_finished) {
            if (extents[i].group != group) {
                smallest[groups++] = INFINITY;
            }
            group = extents[i].group;
            smallest[groups - 1] = fmin(smallest[groups - 1], extents[i].size);
        }
    }
    double usual = groups ? sort_for_median(smallest, groups) : 0, reach = 0;
    double limit =
        usual > 0 ? factor * fmax(usual, least) : INFINITY; // a point cannot be flattened
    for (int i = 0; i < count; i++) {
        reach = extents[i].size <= limit ? fmax(reach, extents[i].size) : reach;
    }
    return reach;
}

// The first value shows the line's usual level where it is wild for most of its length.
double reach_of_line(double *values, int count) {
    double first = values[0], level = fmin(first, sort_for_median(values, count));
    double limit = values[0] + fmax(10 * (level - values[0]), fabs(level));
    while (level != 0 && values[count - 1] > limit) {
        count--;
    }
    return values[count - 1];
}
