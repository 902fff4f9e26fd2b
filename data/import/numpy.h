// Criteo's rows as NumPy arrays: TorchRec's three .npy files, and the DLRM reference's .npz.
#pragma once

#include "data/arrow/array_stream.h"
#include "data/rows/source.h"
#include "data/spec/spec.h"

// The files of TorchRec's set that `path` belongs to, the dense one first; or none.
Names numpy_set_of(const char *path);

Source *numpy_open_set(const char *path);
Source *numpy_open_archive(const char *path, const ImportSpec *spec);

// The columns of an archive that has an array for each, as FuxiCTR writes; else none.
Names numpy_archive_columns(const char *path);
ColumnArray numpy_archive_column(const char *path, char *name, const char *scratch);
