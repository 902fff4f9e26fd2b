// metrics.jsonl. Rank 0 has the journal, and for the others it is NULL.
#pragma once

#include "app/run/history.h"

typedef struct Journal Journal;

// Keeps the first `bytes`, which a checkpoint has recorded, and drops the lines of lost steps.
// `recall` gets the lines that stay.
Journal *journal_open(const char *directory, int64_t bytes, HistoryVisitor recall, void *context);

void journal_add(Journal *journal, Json *line); // and frees it

// Puts the lines on the disk, and returns their length.
int64_t journal_sync(Journal *journal);
