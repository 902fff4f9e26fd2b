// Chooses class 1 by its values, in files whose labels are numbers or classes already. Text has it
// chosen as it is parsed.
#pragma once

#include "data/import/relabel.h"
#include "data/spec/spec.h"

// What the files of a data set have shown of one label. {0} begins.
typedef struct PositiveFindings {
    const char *rest; // the one other label
    bool several;     // there may be more than one
    bool warned;
} PositiveFindings;

// Makes `step` give 1 for wanted->positive and else 0. A file that has lost the difference is bad
// input.
void positive_choose(Source *source, const LabelSpec *wanted, Relabel *step,
                     PositiveFindings *findings);

// The names of the two classes, once all files were seen. `model` has a model's, or is NULL.
Names positive_classes(const LabelSpec *wanted, const PositiveFindings *findings,
                       const Names *model);
