// All of a rank's rows, by number, in host memory or in a file. A cache stands in front.
#pragma once

#include "embedding/ops/types.h"

typedef struct Backing Backing;

Backing *backing_open_memory(int row_bytes, size_t most_rows);
Backing *backing_open_file(const char *directory, int row_bytes); // it vanishes with the process

// Makes room for `rows` rows, or returns false.
bool backing_fit(Backing *backing, int64_t rows);

// These copy rows from the backing to `packed` or, `writing`, back: those that `moves` names, or
// those from `first` on.
void backing_move(Backing *backing, const Move *moves, int64_t count, char *packed, bool writing);
void backing_copy(Backing *backing, int64_t first, int64_t count, char *packed, bool writing);
