// Parquet, Feather, ORC and JSON Lines are read by pyarrow, in a helper program that sends their
// batches through a pipe: python/dlrm/arrow_helper.py, which describes what it sends.
#pragma once

#include "data/arrow/abi.h"

// The current scope holds the stream, and kills a helper that is still running when it is freed.
// Its functions fail in place of returning errors. *rows is 0 where the file does not tell.
struct ArrowArrayStream *helper_open(const char *path, int id_rules, int64_t *rows);
