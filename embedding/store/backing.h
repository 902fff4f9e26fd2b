// All of a rank's rows, by number, in host memory or in a file. A cache stands in front.
#pragma once

#include "embedding/ops/types.h"

typedef struct Backing Backing;

// With a `directory` the rows go into a file there, which vanishes with the process.
Backing *backing_open(const char *directory, int row_bytes);
void backing_close(Backing *backing);

// Makes room for `rows` rows, or returns false.
bool backing_fit(Backing *backing, int64_t rows);

// Copies the rows that `moves` names, or without it those from `first` on, to or from `packed`.
void backing_read(Backing *backing, const Move *moves, int64_t first, int64_t count, char *packed);
void backing_write(Backing *backing, const Move *moves, int64_t first, int64_t count,
                   const char *packed);
