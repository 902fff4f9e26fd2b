// data.positive for files whose labels are numbers or classes already. Text has it applied as it
// is parsed.
#pragma once

#include "data/rows/source.h"
#include "data/spec/spec.h"

// Replaces each source by one whose label is 1 for spec->positive and else 0, under the same two
// class names. A file that has lost the difference is bad input.
void positive_apply(Source **sources, int count, const ImportSpec *spec);
