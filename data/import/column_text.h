// Gives the rows of a file that holds numbers the text of one of their columns, as their row id.
#pragma once

#include "data/rows/source.h"
#include "data/spec/spec.h"

// Replaces each source whose row id is not the column spec->by with one that has it so. A file
// without that column is bad input.
void column_text_apply(Source **sources, int count, const ImportSpec *spec);
