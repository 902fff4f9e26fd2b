#include "runtime/ranks/launch.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

// The number in a variable, or -1.
static long number_in(const char *name) {
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : -1;
}

// In `srun --pty bash` the task is the shell, which leads a terminal's session, and its commands
// only inherit the task's variables. A shell gives each command a process group of its own or,
// within $(...), has it ignore Ctrl-Z. A script that wraps a rank does neither.
static bool started_by_srun_shell(void) {
    pid_t task = (pid_t)number_in("SLURM_TASK_PID");
    struct sigaction suspend;
    sigaction(SIGTSTP, NULL, &suspend);
    return getenv("SLURM_PTY_PORT") && task > 0 && getsid(task) == task &&
           (getpgrp() != task || suspend.sa_handler == SIG_IGN);
}

// An mpirun within a Slurm step passes the step's variables on, so its own come first. PMI_SIZE may
// be left from an outer srun, unless MPICH's mpirun has set it, along with MPI_LOCALNRANKS.
Launch launch_read(void) {
    if (getenv("OMPI_COMM_WORLD_SIZE")) {
        return (Launch){.size = number_in("OMPI_COMM_WORLD_SIZE"),
                        .rank = number_in("OMPI_COMM_WORLD_RANK")};
    }
    if (getenv("SLURM_STEP_NUM_TASKS") && !getenv("MPI_LOCALNRANKS")) {
        Launch step = {.size = number_in("SLURM_STEP_NUM_TASKS"),
                       .rank = number_in("SLURM_PROCID")};
        return step.size > 1 && !started_by_srun_shell() ? step : (Launch){.size = -1, .rank = -1};
    }
    return (Launch){.size = number_in("PMI_SIZE"),
                    .rank = number_in(getenv("PMI_RANK") ? "PMI_RANK" : "PMIX_RANK")};
}
