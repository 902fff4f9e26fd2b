// A source whose labels are made from those of another: picked, put in order and turned into
// classes as they are read.
#pragma once

#include "data/rows/source.h"

// How one label is made. Its steps come in the order of these fields.
typedef struct Relabel {
    int from;       // the source's label; -1 gives NaN
    LabelRule rule; // for messages
    bool is_signed; // -1 is class 0, and may not stand beside 0
    float *values;  // if there are any: these bare numbers are class 1, and the others class 0
    int value_count;
    bool *chosen; // or NULL: for each of the source's named classes, whether it is class 1
} Relabel;

// The result has `count` labels, as `labels` describe them. It lies in the scope of `inner`, which
// must be the current one, so closing it closes both.
Source *relabel_source(Source *inner, const Relabel *steps, const Label *labels, int count);
