// Line charts as inline SVG.
#pragma once

#include "runtime/base/text.h"

typedef enum Unit { UNIT_PLAIN, UNIT_COUNT, UNIT_SECONDS } Unit;

typedef struct Axis {
    const char *title;
    Unit unit;
    bool from_zero;
    bool higher_is_better; // a wild run then lies below the plot, and else above it
} Axis;

typedef struct Series {
    const char *name;
    int group;
    bool finished;
    double (*points)[2];
    int count;
} Series;

typedef struct Chart {
    const char *title;
    Axis x, y;
    bool diagonal; // draws y = x, and gives both axes one range
    bool settles;  // the first points of a long line may lie above the plot
    double *targets;
    int target_count;
    Series *series;
    int series_count;
} Chart;

// Starts a line, of at most `capacity` points.
void chart_add_series(Chart *chart, const char *name, int group, bool finished, int capacity);

// Adds a point to the last line, unless a coordinate is NaN. An infinite y is drawn as cut off.
void chart_add_point(Chart *chart, double x, double y);

// Marks a level of y.
void chart_add_target(Chart *chart, double y);

// Adds the chart as a figure, unless it has no points.
void chart_finish(Chart *chart, Text *html);
