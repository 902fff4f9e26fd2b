// The values of cells. A function that can fail returns NULL, or what is wrong with the cell.
// Cells must be trimmed.
#pragma once

#include "data/spec/spec.h"
#include "data/text/records.h"
#include "runtime/base/numeric.h"

// Empty, NA, N/A, null, NaN, None and their like in any letter case, or one of `more`.
bool cell_is_missing(Cell cell, const Names *more);

// 1 for true, 0 for false, else -1.
int cell_boolean(Cell cell);

// A finite number, perhaps with marks between its thousands. `decimal` decides only for a cell such
// as 1,234, which could be either.
const char *cell_number(Cell cell, Decimal decimal, double *value);

// The decimal mark that a number proves, or DECIMAL_DETECT.
Decimal cell_decimal(Cell cell);

// A whole number of 64 bits, signed or not, perhaps with zeros after a decimal mark.
bool cell_whole(Cell cell, uint64_t *value);

// A whole number of at least 1000, whose thousands `mark` groups.
bool cell_grouped(Cell cell, char mark, uint64_t *value);

const char *cell_id(Cell cell, IdFormat format, uint64_t *id);

// The id of a cell that was a number before it became text, of a type that is exact below the
// limit.
const char *cell_numeric_id(Cell cell, double exact_limit, uint64_t *id);
