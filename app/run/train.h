// Training a run from its config: new, or resumed from its directory.
#pragma once

#include "app/config/config.h"

typedef enum StopReason {
    STOP_NONE,
    STOP_TIME,
    STOP_FILE,
    STOP_USER_SIGNAL,
    STOP_HANGUP,
    STOP_TERMINATION,
    STOP_INTERRUPT
} StopReason;

const char *stop_reason_name(int64_t reason); // NULL for STOP_NONE

// How a caller stops a run. While the model has steps that are not saved, the run asks for
// requests, saves and returns.
typedef struct RunControl {
    void *context;
    StopReason (*stop_requested)(void *context); // of this rank; it is called at every step
    // Until the next call nothing is lost if the caller ends the job, once a request is `grace`
    // seconds old. `state` completes the message "stopped by REASON".
    void (*may_abandon)(void *context, double grace, const char *state);
    void (*claimed)(void *context); // the run directory is now this job's
} RunControl;

// Collective. A config with `data.train` and `output`; that of a moved run names its new place.
Config *run_load_config(const Comm *comm, const char *name, const Names *overrides);

// Collective. Returns EXIT_DONE, with summary.json written, or EXIT_STOPPED.
ExitStatus run_train(const Comm *comm, const Config *config, const RunControl *control);

Json *run_load_summary(const char *output); // a finished run's summary.json

// A copy without the curves and the shares of unseen ids.
Json *run_brief_summary(Json *summary);
