// The other files in which an HDF5 file keeps data.
#pragma once

#include "runtime/base/names.h"

// Those that its external links lead to, and those that hold its datasets' bytes.
Names hdf5_linked_files(const char *path);
