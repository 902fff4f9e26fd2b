// What `dlrm inspect` says about a run, a checkpoint, an export or a delta.
#pragma once

#include <stdbool.h>

// Prints a description on standard output, after checking the model's checksums. Returns false,
// having printed nothing, if `path` is none of those. It is not collective.
bool describe_model(const char *path, bool as_json);
