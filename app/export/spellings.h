// Raw cells for an export's examples, in the spellings that a server is likely to get wrong. Each
// is that of an id with a row if one can be found, so that a wrong id changes the score too.
#pragma once

#include "app/model/model.h"

enum { SPELLINGS = 20, SAMPLE_IDS = 8 };

// An id, after the modulus, that an example may read.
typedef struct Probe {
    uint64_t id;
    bool known;
} Probe;

// What the examples need to know of a table.
typedef struct TableSample {
    uint64_t ids[SAMPLE_IDS]; // its first
    int count;
    Probe *probes; // in order
    int probe_count;
} TableSample;

// For each table, before its rows are seen.
TableSample *samples_create(const Model *model, const ImportSpec *rules);

// Takes note of a row's id, and returns whether an example may read that row.
bool sample_add(TableSample *sample, uint64_t id);

// A cell that reads without a fault in the sparse or bag column `column`, as a schema counts them.
// Any SPELLINGS turns in a row give all spellings.
const char *spelling_of(const Model *model, const ImportSpec *rules, const TableSample *samples,
                        int column, int turn);

// A cell of a dense column, which is also valid as an id of any format if `as_id`.
const char *spelling_of_number(int turn, bool as_id);
