#pragma once

#include "app/cli/compare/comparison.h"
#include "app/metrics/paired.h"

// Collective. Loads the models one after the other, and returns this rank's rows for each pair of
// tasks. It refuses a row that the two put in different classes.
PairedRows *comparison_score(const Comparison *comparison);
