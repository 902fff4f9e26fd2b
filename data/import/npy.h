// One .npy file.
#pragma once

#include "data/arrow/array_stream.h"

// Of any type that a column may have: numbers, booleans, strings and times.
ColumnArray npy_open_column(int descriptor, char *name);

// Of numbers alone.
Array npy_open_array(int descriptor, char *name);
