// Reads a run's metrics.jsonl, which may be growing.
#pragma once

#include "runtime/base/json.h"

// Gets a line's object, which has a "step".
typedef void (*HistoryVisitor)(void *context, Json *line);

// Visits the whole lines in order. Damaged ones are left out, with a warning.
void history_read(const char *directory, HistoryVisitor visit, void *context);
