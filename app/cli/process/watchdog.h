// A thread on each rank that turns any rank's failure into one message and the end of all ranks,
// and that ends a job whose heartbeat has stopped.
#pragma once

#include "runtime/ranks/comm.h"

void watchdog_start(const Comm *comm);
void watchdog_stop(void);

// Any thread of any rank may call it, alone or together with others.
__attribute__((noreturn)) void watchdog_end_job(const Failure *failure);
