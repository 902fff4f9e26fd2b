// A training run: everything around the steps themselves. All of this is collective.
//
//   start.c     opens the data, and a new model or the one to resume
//   init*.c     check the model that train.init names, and fit it to the run's columns
//   loop.c      trains in ranges, and evaluates and saves between them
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

// Refuses keys that would give the weights of `init` another meaning than they were trained for.
// Returns the columns to look for in the data, or NULL for bare weights.
Schema *run_check_init(const Config *config, const Checkpoint *init);

// Once the data has given the columns their form: checks the tables too, and sets the schema's
// `zero_tables`. Returns NULL if the columns and tables are those of `init`.
const ColumnChange *run_find_change(const Config *config, const Checkpoint *init, Schema *schema);

// The old statistics of the columns that stay, and those of the data for the others.
Transform run_inherit_transform(const Config *config, const Manifest *init, Dataset *train);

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

// The rows of the steps done so far.
int64_t run_samples(const Run *run);

// The tables' totals over all ranks, and an estimate of them that is not collective.
EmbeddingStats run_table_stats(const Run *run);
EmbeddingStats run_guess_table_stats(const Run *run);

// Adds the members that count the rows, and describe the work of a cache if there is one.
void run_add_table_stats(const Run *run, const EmbeddingStats *stats, Json *json);
