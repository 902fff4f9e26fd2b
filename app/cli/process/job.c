#include "app/cli/process/job.h"

#include "app/cli/process/watchdog.h"
#include "runtime/base/cores.h"
#include "runtime/base/log.h"
#include "runtime/base/memory.h"
#include "runtime/base/pages.h"

#include <mpi.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static Comm world;
static MPI_Comm mpi_world;
static bool uses_mpi, cores_idle;

// Open MPI's plugins leak, and are unloaded before a suppression could name them. So LeakSanitizer,
// which calls this, checks only processes that do not start MPI.
int __lsan_is_turned_off(void); // NOLINT(bugprone-reserved-identifier)
int __lsan_is_turned_off(void) {
    return uses_mpi;
}

// HDF5 1.10 leaks an object header whose checksum is wrong.
const char *__lsan_default_suppressions(void); // NOLINT(bugprone-reserved-identifier)
const char *__lsan_default_suppressions(void) {
    return "leak:libhdf5";
}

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

// What the launcher says, with -1 for what it does not.
typedef struct Launch {
    long size, rank;
} Launch;

// An mpirun within a Slurm step passes the step's variables on, so its own come first. PMI_SIZE may
// be left from an outer srun, unless MPICH's mpirun has set it, along with MPI_LOCALNRANKS.
static Launch read_launch(void) {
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

bool job_is_first_process(void) {
    return read_launch().rank <= 0;
}

// Under another MPI's launcher every process believes that it is alone.
static void check_launcher(Launch launch) {
    if (launch.size > 1 && world.size == 1) {
        if (launch.rank > 0) {
            sleep(2); // rank 0 reports it
            _exit(EXIT_INPUT);
        }
        fail(EXIT_INPUT,
             "the launcher started %ld processes, but each is alone: it belongs to another MPI "
             "than this program, which uses %s. Use that MPI's mpirun, or srun --mpi=pmix",
             launch.size, comm_mpi_version());
    }
}

static void choose_threads(MPI_Comm host, bool launched) {
    cpu_set_t mine = cores_allowed();
    AUTO_FREE cpu_set_t *all = NEW(cpu_set_t, world.host_size);
    all[0] = mine;
    if (uses_mpi) {
        MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all, sizeof mine, MPI_BYTE, host);
    }
    cores_idle = launched && cores_left_idle(all, world.host_size);
    if (!getenv("OMP_NUM_THREADS")) {
        omp_set_num_threads(cores_share(all, world.host_size, world.host_rank));
    }
}

const Comm *job_join(void) {
    world = comm_alone;
    Launch launch = read_launch();
    MPI_Comm host = MPI_COMM_NULL;
    if (launch.rank >= 0 && launch.size != 1) {
        setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0); // readers share the cores
        setenv("OMPI_MCA_orte_execute_quiet", "1", 0);  // a failure has our message alone
        int threading;
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &threading);
        MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
        MPI_Comm_size(MPI_COMM_WORLD, &world.size);
        check_launcher(launch);
        if (threading < MPI_THREAD_MULTIPLE) {
            fail(EXIT_ERROR, "%s was built without MPI_THREAD_MULTIPLE", comm_mpi_version());
        }
        uses_mpi = true;
        mpi_world = MPI_COMM_WORLD;
        world.mpi = &mpi_world;
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
        MPI_Comm_rank(host, &world.host_rank);
        MPI_Comm_size(host, &world.host_size);
    }
    choose_threads(host, launch.rank >= 0);
    if (uses_mpi) {
        MPI_Comm_free(&host);
    }
    pages_share_host(world.host_size);
    watchdog_start(&world);
    return &world;
}

void job_leave(void) {
    comm_barrier(&world);
    watchdog_stop();
    if (uses_mpi) {
        MPI_Finalize();
    }
}

void job_warn_of_binding(void) {
    if (cores_idle) {
        log_warning("the launcher has bound the ranks to a few of this host's cores, threads and "
                    "all; add --bind-to none to mpirun to use the rest");
    }
}
