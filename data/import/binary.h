// Criteo's rows as other trainers keep them: raw records of 32-bit values.
#pragma once

#include "data/rows/source.h"
#include "data/spec/spec.h"

Source *binary_open(const char *path, const ImportSpec *spec);
