// Requests to save and stop: signals, the file `stop` in the run directory, and the time limit.
#pragma once

#include "app/config/config.h"

// From now on SIGUSR1 and SIGUSR2 are requests, and the time limit runs.
void stop_listen(const Config *config);

// From now on SIGTERM and SIGINT are requests too. Until there is something to save they just end
// the program, and so does a second SIGINT.
void stop_listen_for_termination(void);

// What has asked this rank to stop, or NULL. It is cheap enough for every step.
const char *stop_reason(void);

// Collective. What has asked any rank, or NULL.
const char *stop_agree(void);
