// HDF5 as FuxiCTR writes it: a dataset for each column, or one matrix `data` with the label last.
#pragma once

#include "data/arrays/hdf5.h"
#include "data/rows/source.h"
#include "data/spec/roles.h"

// All are called with the library's lock held.
bool columns_are_matrix(const Hdf5File *file);
Heading columns_heading(const Hdf5File *file, const ImportSpec *spec);
Source *columns_open(const Hdf5File *file, const ImportSpec *spec); // it takes the descriptor
