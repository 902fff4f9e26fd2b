// Training steps of a session. All of this is collective, and returns with the device idle.
#pragma once

#include "app/model/session.h"

// A reader of training batches for this model, as its config asks. The caller closes it.
Reader *training_open_reader(Session *session, Dataset *train);

// Where some table's min_count is above 1: counts the keys of one epoch, and admits the frequent
// ones.
void training_count_keys(Session *session, Reader *reader);

// Brings the tables within their limits, after so many steps. A range of steps leaves them so.
void training_evict(Session *session, int64_t steps);

typedef struct StepReport {
    int64_t step;                // from 1
    int rows;                    // over all ranks
    double loss;                 // the batch's mean, the same on all ranks
    const double *task_losses;   // the part of it of each named task
    double lr;                   // of the dense weights
    const RowTotals *table_rows; // over all ranks; NULL without eviction
} StepReport;

typedef struct StepRange {
    int64_t first, end; // steps done before, and to be done after
    double rate_scale;  // multiplies all learning rates
    // Called for every step in order, a few steps late. If it returns false on any rank, the
    // range ends on all ranks as soon as the batches in flight are done.
    bool (*observe)(void *context, const StepReport *report);
    void *context;
} StepRange;

typedef enum RangeEnd { RANGE_DONE, RANGE_STOPPED, RANGE_STORE_FULL } RangeEnd;

// Runs the range, and sets *steps to the steps done in all, which the model then reflects
// exactly. A non-finite loss or weight ends the job with EXIT_DIVERGED.
RangeEnd training_run(Session *session, Reader *reader, const StepRange *range, int64_t *steps);

// The same on batches from anywhere.
RangeEnd training_run_fed(Session *session, Feed feed, const StepRange *range, int64_t *steps);
