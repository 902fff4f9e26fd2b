// Criteo's rows as other trainers keep them: raw records of 32-bit values.
#pragma once

#include "data/import/spec.h"
#include "data/source.h"

Source *binary_open(const char *path, const ImportSpec *spec);
