// A table of typed columns, from any Arrow stream.
#pragma once

#include "data/arrow/abi.h"
#include "data/table/table.h"

// The stream is read on the calling thread, and is not released. `path` names it, and `rows` is 0
// where their number is unknown.
Table *arrow_table_open(struct ArrowArrayStream *stream, const char *path, int64_t rows);
