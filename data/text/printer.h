// Prints HDF5 by column as the CSV that the Parquet helper prints, so that its strings follow the
// rules of text.
#pragma once

#include "data/spec/spec.h"

typedef struct Printer Printer;

// Whether an HDF5 file must be read through a printer: a column in use holds strings, the spec has
// texts that mean a missing value or, with `may_be_unknown`, the columns have no roles yet.
bool printer_is_needed(const char *path, const ImportSpec *spec, bool may_be_unknown);

// It lasts as long as the current scope.
Printer *printer_open(const char *path, const ImportSpec *spec);

// A ReadBytes of encoding.h.
size_t printer_read(void *context, char *buffer, size_t bytes);
