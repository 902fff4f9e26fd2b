// What `dlrm inspect` says about a checkpoint or a run.
#pragma once

#include <stdbool.h>

// Prints a description on standard output, after checking a checkpoint's checksums. Returns false,
// having printed nothing, if `path` is neither a checkpoint nor a run. It is not collective.
bool checkpoint_describe(const char *path, bool as_json);
