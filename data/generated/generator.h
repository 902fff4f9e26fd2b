// Synthetic data in Criteo's shape, as a source. A row is a function of the seed and its position,
// and its label is drawn from a hidden model that depends on the profile alone.
#pragma once

#include "data/rows/source.h"

extern const char *const generator_profiles[]; // ended by NULL

// Whether a path has the form "generated:PROFILE,rows=N,seed=S".
bool generator_is_named(const char *path);
Source *generator_open(const char *path);

// As the source's `read`. `logits` gets each row's true log-odds, or is NULL.
void generator_read(const Source *source, int64_t first, int64_t count, Rows *rows, float *logits);
