// The ranks that train together, once the caller has joined them.
#pragma once

#include "runtime/ranks/comm.h"

const Comm *job_ranks(void); // comm_alone until then

// Collective. Calls body(context), so that a failure on any rank is one on all.
void job_run_together(void (*body)(void *), void *context);

// From within that: fails, as soon as it can be done without leaving work on another rank's device.
// NULL takes back a failure that is still waiting.
void job_fail_soon(const Failure *failure);
