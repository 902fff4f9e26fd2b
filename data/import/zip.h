// Unpacks the arrays of a .npz file, of any size, through libzip.
#pragma once

#include "runtime/base/names.h"

Names zip_members(const char *path);

// Unpacks a member into a file without a name in the directory `scratch`, checks its CRC, and
// returns the descriptor; or -1 if there is no such member. A damaged archive is bad input.
int zip_unpack(const char *path, const char *member, const char *scratch);
