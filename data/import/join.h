// Makes one data set of files that can be read at any position, with the columns that a spec wants.
#pragma once

#include "data/dataset.h"
#include "data/import/spec.h"

// Opens any format but text and Parquet.
Source *join_open_source(const char *path, Format format, const ImportSpec *spec);

// It takes over the sources.
Dataset *join_sources(Source **sources, int count, const ImportSpec *spec);
