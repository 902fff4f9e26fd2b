// Prints HDF5 by column as the CSV that the Parquet helper prints, so that its strings follow the
// rules of text.
#pragma once

#include "data/spec/spec.h"

#include <stddef.h>

typedef struct Printer Printer;

// Whether an HDF5 file must be read so: a column that is used holds strings or, with
// `may_be_unknown`, its columns have no roles yet.
bool printer_is_needed(const char *path, const ImportSpec *spec, bool may_be_unknown);

Printer *printer_open(const char *path, const ImportSpec *spec);
void printer_close(Printer *printer); // or NULL

// A Producer of stream.h.
size_t printer_read(void *context, char *buffer, size_t bytes);
