// metrics.jsonl. Rank 0 has the journal, and for the others it is NULL.
#pragma once

#include "app/metrics/metrics.h"

typedef struct Journal Journal;

typedef struct JournalEntry {
    int64_t step, samples;
    double epoch, seconds;
    double loss, lr, samples_per_s; // NaN before the first step
    int64_t table_rows;
    const EmbeddingStats *cache; // totals of this command, or NULL without a cache
    const Metrics *valid;        // or NULL
} JournalEntry;

// Keeps the first `bytes`, which a checkpoint has recorded, and drops the lines of lost steps.
Journal *journal_open(const char *directory, int64_t bytes);

void journal_add(Journal *journal, const JournalEntry *entry);

// Puts the lines on the disk, and returns their length.
int64_t journal_sync(Journal *journal);

// Adds the members that describe a cache's work, each after a comma.
void journal_add_cache(Text *text, const EmbeddingStats *stats);
