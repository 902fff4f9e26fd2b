// Training a run from its config: new, or resumed from its directory.
#pragma once

#include "app/config/config.h"

typedef enum StopReason {
    STOP_NONE,
    STOP_TIME,
    STOP_FILE,
    STOP_CALLER,
    STOP_USER_SIGNAL,
    STOP_HANGUP,
    STOP_TERMINATION,
    STOP_INTERRUPT
} StopReason;

const char *stop_reason_name(int64_t reason); // NULL for STOP_NONE

// Removes the file `stop` of a run's directory, and returns whether it was there. It never fails.
bool run_take_stop_file(const char *output);
#define STOP_FILE_SECONDS 0.1 // between looks for it, as it may lie on a slow file system

typedef struct RunProgress {
    int64_t step, steps;
    double loss; // a moving mean
    int64_t valid_step;
    Json *valid; // the metrics of the latest validation, at that step; or NULL
} RunProgress;

// How a caller stops a run. While the model has steps that are not saved, the run asks for
// requests, saves and returns.
typedef struct RunControl {
    void *context;
    StopReason (*stop_requested)(void *context); // of this rank; it is called at every step
    // Until the next call nothing is lost if the caller ends the job, once a request is `grace`
    // seconds old. `state` completes the message "stopped by REASON".
    void (*may_abandon)(void *context, double grace, const char *state);
    void (*claimed)(void *context); // the run directory is now this job's
    void (*stepped)(void *context, const RunProgress *progress); // after each step; may be NULL
} RunControl;

// Collective. Requires `data.train` and `output`, and makes a moved run's name its new place.
void run_complete_config(const Comm *comm, Config *config);

// Collective. Returns EXIT_DONE, with summary.json written, or EXIT_STOPPED.
ExitStatus run_train(const Comm *comm, const Config *config, const RunControl *control);

Json *run_load_summary(const char *output); // a finished run's summary.json

// A copy without the curves, the shares of unseen ids and `scored_rows`.
Json *run_brief_summary(Json *summary);
