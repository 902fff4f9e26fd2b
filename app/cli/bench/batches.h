// Synthetic batches with the columns and table sizes of Criteo's Terabyte logs.
#pragma once

#include "app/model/session.h"

typedef struct Batches {
    Session *session;
    int64_t max_rows; // of a table
    Batch *drawn;
    int count;
    int64_t taken;
} Batches;

uint64_t batches_table_rows(int64_t max_rows, int column);

// Creates every row of every table, as training does when it first meets a key.
void batches_create_rows(const Batches *batches);

// Draws `count` batches into device memory, with ids whose ranks are log-uniform. The feed goes
// round them.
Feed batches_draw(Batches *batches, int count);
