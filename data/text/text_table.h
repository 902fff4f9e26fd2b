// A table in text, read in pieces that hold whole records.
#pragma once

#include "data/table/table.h"

// Reads the first lines and detects the dialect. "-" is standard input.
Table *text_table_open(const char *path, const ImportSpec *spec);

// Whether a file holds no text at all, as the parts that Spark writes for no rows.
bool text_file_is_empty(const char *path);
