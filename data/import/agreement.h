// Whether the files of a data set agree with each other, with the model and with the spec, so that
// joining them drops nothing and changes no meaning.
#pragma once

#include "data/rows/source.h"
#include "data/spec/spec.h"

// Whether some of the files name the classes of the spec's label `index`, and others have bare
// numbers.
bool agreement_labels_are_mixed(Source *const *sources, int count, const ImportSpec *spec,
                                int index);

// Refuses what cannot be honoured, and warns of what is left out. `columns` are those in use.
void agreement_check(Source *const *sources, int count, const Schema *columns,
                     const ImportSpec *spec);
