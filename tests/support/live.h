// Models that take deltas, through the library.
#pragma once

#include <stdbool.h>

// Each kind of model on a device, from an export and from a run in each store, has the last whole
// export's results after the deltas. With `threads`, others score meanwhile.
void check_live_models(const char *device, bool threads);

// Of the days that those share, from 0. A delta leads to its day.
const char *live_export(int day);
const char *live_delta(int day);
