// A training run: everything around the steps themselves. All of this is collective.
//
//   start.c     opens the data, and a new model or the one to resume
//   loop.c      trains in ranges, and evaluates and saves between them
//   monitor.c   tells the journal, the terminal and the caller how the steps go
//   summary.c   scores the test data and writes summary.json
#pragma once

#include "app/advice/results.h"
#include "app/inputs/inputs.h"
#include "app/model/session.h"
#include "app/run/journal.h"
#include "app/run/progress.h"
#include "app/run/saves.h"
#include "app/run/train.h"

typedef struct Run {
    const Comm *comm;
    const RunControl *control;
    const Config *config;
    Splits splits;
    Model *model;
    Session *session;
    Reader *reader;
    Journal *journal;
    Saves saves;
    Progress progress;
    LossTrend trends[MOST_TASKS]; // only rank 0's reach back before a resume
    int64_t steps, epoch_steps;   // to do in all, and in an epoch
    int64_t saved_step;           // of the latest checkpoint, or -1
    uint64_t digest;              // of that checkpoint
    RowTotals earlier_rows;       // made and evicted by earlier commands
    double began;                 // on the clock, less the time of earlier commands
} Run;

// Opens the config's data as training reads it.
Splits run_open_data(const Comm *comm, const Config *config, const Schema *columns);

// Returns false, with only the data open, if the run has finished already.
bool run_start(Run *run);

// Returns EXIT_DONE or EXIT_STOPPED.
ExitStatus run_loop(Run *run);

// Whether the latest step has a checkpoint.
bool run_is_saved(const Run *run);

// How long work may go on after a request to stop, so that what is nearly done gets done.
enum { STOP_GRACE_SECONDS = 2 };

// As RunControl has it.
void run_may_abandon(const Run *run, double grace, const char *state);

// Lets a request to stop end the job, for work that begins with all steps saved or none to save.
void run_allow_stopping(const Run *run);

// May replace the model by the best one.
void run_summarize(Run *run);

// Whether summary.json shows that the run has done what the config asks. Rank 0 alone calls it.
bool run_is_finished(const Config *config, int64_t steps);

// The rows of the steps done so far, and of the first `step`.
int64_t run_samples(const Run *run);
int64_t run_samples_at(const Run *run, int64_t step);

// The first step after `step` on which an interval falls, and whether it falls on the latest one.
int64_t run_next_due(const Run *run, int64_t interval, int64_t step);
bool run_is_due(const Run *run, int64_t interval);

// The tables' totals over all ranks, and an estimate of them that is not collective.
EmbeddingStats run_table_stats(const Run *run);
EmbeddingStats run_guess_table_stats(const Run *run);

// Adds the members that count the rows, and describe the work of a cache if there is one.
void run_add_table_stats(const Run *run, const EmbeddingStats *stats, Json *json);
