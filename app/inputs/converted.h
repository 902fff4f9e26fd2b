// Opens files of any format as one data set. Those that cannot be read at any position, or only
// slowly, are converted once and kept in a cache.
#pragma once

#include "data/dataset/dataset.h"
#include "data/spec/spec.h"

// The cache: `chosen`; or, if that is NULL, in the user's cache, or else in a temporary directory
// of the user's. To be freed.
char *converted_directory(const char *chosen);

// Whether a file's name is that of an entry of the cache.
bool converted_is_entry(const char *name);

// Collective. `chosen` is as above.
Dataset *converted_open(const Comm *comm, const Names *files, const ImportSpec *spec,
                        const char *chosen);
