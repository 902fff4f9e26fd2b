// The inputs that are read as tables: once, in order, and cell by cell.
#pragma once

#include "data/table/table.h"

// Text, a frame and what Arrow reads always are. A file with an array for each column is, unless it
// is HDF5 whose numbers can be read in place; with `may_be_unknown`, also where its columns have no
// roles yet.
bool tables_include(const char *path, Format format, const ImportSpec *spec, bool may_be_unknown);

Table *tables_open(const char *path, Format format, const ImportSpec *spec);
