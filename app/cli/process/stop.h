// Requests to stop: signals, the file `stop` in the run directory, and the time limit. A thread
// acts on them, since a signal handler may take no locks.
#pragma once

#include "app/run/train.h"

// From now on, the signals that ask a process to end remove partial outputs before they end it.
void stop_catch_signals(void);

// From now on they are requests to a run, and its time limit runs. A second Ctrl-C ends the
// process.
RunControl stop_listen(const Comm *comm, const Config *config);
