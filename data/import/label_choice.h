// Finds the labels that a spec wants among those that files hold.
#pragma once

#include "data/rows/source.h"
#include "data/spec/spec.h"

// The place among a file's labels of the spec's label `index`, or -1.
int label_choice_find(const Schema *file, const ImportSpec *spec, int index);

// Replaces each source that has labels by one with the spec's, in its order and by its rules. Where
// the spec names none and is not a model's, those are all of the first file's. In data that is only
// evaluated, a task's label may be absent.
void label_choice_apply(Source **sources, int count, const ImportSpec *spec);
