// Follows a run's steps, for its journal, its progress line and its caller.
#pragma once

#include "app/model/training.h"
#include "app/run/run.h"

typedef struct Monitor {
    Run *run;
    int64_t range_end;
    double range_began;                                 // on the clock
    double recent_loss, recent_task_losses[MOST_TASKS]; // moving means, for the progress line
    // Training time and samples when this command began to train, and at the last line.
    double first_seconds, line_seconds;
    int64_t first_samples, line_samples;
} Monitor;

Monitor monitor_start(Run *run);
void monitor_begin_range(Monitor *monitor, int64_t end);

// A StepRange's `observe`, whose context is the monitor. It is not collective.
bool monitor_observe(void *context, const StepReport *report);

// The run's, with the range in progress.
double monitor_training_seconds(const Monitor *monitor);

// Collective, between ranges. Adds a line to the journal, with these metrics unless they are NULL.
void monitor_add_line(Monitor *monitor, Json *valid);
