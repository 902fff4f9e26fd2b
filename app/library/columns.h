// Plain C columns as an Arrow stream of one batch.
#pragma once

#include "app/library/dlrm.h"
#include "data/arrow/abi.h"

// It copies texts, and points to all else. The current scope has its memory, so it needs no
// release. Messages call the data `name`.
struct ArrowArrayStream *columns_stream(const DlrmData *data, const char *name);
