// What a model's weights mean: all that decides its scores besides them. A delta may change none of
// it.
#pragma once

#include "app/checkpoint/manifest.h"

// NULL if the weights of `later` may take the place of those of `base`. Else the first thing in
// which they differ, such as "model.top_mlp" or "the sparse columns", in the current scope.
const char *meaning_difference(const Manifest *base, const Manifest *later);
