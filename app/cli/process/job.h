// This process's place in the job that a launcher has started.
#pragma once

#include "runtime/ranks/comm.h"

// Starts MPI, unless the process is alone, and the watchdog, and sets the number of OpenMP threads.
const Comm *job_join(void);
void job_leave(void);

// False if a launcher has started this process as another rank than 0. It needs no job_join.
bool job_is_first_process(void);

// Warns if the launcher has confined the ranks to a few of the host's cores.
void job_warn_of_binding(void);
