// Rows in memory as a source.
#pragma once

#include "data/rows/source.h"

// The rows and the schema must outlive it. Messages call it `name`.
Source *held_source(const Rows *rows, const Schema *schema, const char *name);
