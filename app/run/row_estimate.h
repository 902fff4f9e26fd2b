// How many rows a run's tables will get, from a look at its training data.
#pragma once

#include "app/model/model.h"

// Each array has an entry for each engine.
typedef struct RowEstimate {
    double *rows;      // the estimate
    double *firm_rows; // the part of it that was counted, or that a table's given size bears out
    double *peak_rows; // with those that have expired and wait for a sweep
    double *keys;      // distinct ones in tables with a min_count, those below it too
    double counted;    // of those below it, in all tables: the ones whose counts are kept
    // In one rank's part of a batch: its ids, and the distinct keys among them.
    double *batch_ids, *batch_keys;
    int64_t batch_tokens; // the most of one history in such a part
    double batch_older;   // the ids that such a part carries beyond its histories' tokens
    bool complete;        // all the data was read, so nothing is extrapolated
} RowEstimate;

// Collective. Reads batches as `steps` of training would, until they hold about `most_ids`.
RowEstimate row_estimate_take(const Config *config, const Layout *layout, Dataset *train,
                              int64_t steps, int ranks, int64_t most_ids);

// A bound on each engine's rows that needs no reading; infinite for bags without a modulus.
double *row_estimate_bound(const Layout *layout, double samples);

// The steps that the config asks for.
int64_t run_step_count(const Config *config, const Dataset *train);
