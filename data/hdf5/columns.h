// HDF5 as FuxiCTR writes it: a dataset for each column, or one matrix `data` with the label last.
#pragma once

#include "data/hdf5/hdf5.h"
#include "data/spec/roles.h"

// What these two allocate is left to the current scope.
bool columns_are_matrix(const Hdf5File *file);
Heading columns_heading(const Hdf5File *file, const ImportSpec *spec);

Source *columns_open(const char *path, const ImportSpec *spec);
