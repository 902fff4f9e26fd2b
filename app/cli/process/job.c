#include "app/cli/process/job.h"

#include "app/cli/process/watchdog.h"
#include "runtime/base/memory.h"
#include "runtime/ranks/launch.h"
#include "runtime/ranks/world.h"

#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

static World world;

#pragma GCC visibility push(default)
// Open MPI's plugins leak, and are unloaded before a suppression could name them. So LeakSanitizer,
// which calls this, checks only processes that do not start MPI.
int __lsan_is_turned_off(void); // NOLINT(bugprone-reserved-identifier)
int __lsan_is_turned_off(void) {
    return world.started_mpi;
}

// HDF5 1.10 leaks an object header whose checksum is wrong.
const char *__lsan_default_suppressions(void); // NOLINT(bugprone-reserved-identifier)
const char *__lsan_default_suppressions(void) {
    return "leak:libhdf5";
}
#pragma GCC visibility pop

bool job_is_first_process(void) {
    return launch_read().rank <= 0;
}

static void join(UNUSED void *unused) {
    world = world_join();
}

const Comm *job_join(void) {
    Failure failure;
    if (!scope_try(join, NULL, &failure)) {
        if (!job_is_first_process()) {
            sleep(2); // rank 0 reports it
            _exit((int)failure.status);
        }
        fail_with(&failure);
    }
    if (!getenv("OMP_NUM_THREADS")) {
        omp_set_num_threads(world.threads);
    }
    watchdog_start(&world.comm);
    return &world.comm;
}

void job_leave(void) {
    comm_barrier(&world.comm);
    watchdog_stop();
    world_leave(&world);
}

void job_warn_of_binding(void) {
    world_warn_of_binding(&world);
}
