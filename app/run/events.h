// The run's TensorBoard event file, which mirrors the numbers of metrics.jsonl.
#pragma once

#include "runtime/base/json.h"

typedef struct Events Events;

// Replaces the run's event file by an empty one, so that a resumed run shows no step twice.
Events *events_open(const char *directory);

// Adds a line of metrics.jsonl.
void events_add(Events *events, Json *line);
