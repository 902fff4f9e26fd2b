// The backslashes of Python's and JSON's strings.
#pragma once

#include "data/rows/cells.h"

// The text between the quotes, or the bytes: the cell itself, or else what `scratch` then holds.
Cell escapes_undo(Cell cell, bool is_bytes, Text *scratch);
