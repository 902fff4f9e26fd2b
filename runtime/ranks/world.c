#include "runtime/ranks/world.h"

#include "runtime/base/cores.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/log.h"
#include "runtime/base/memory.h"
#include "runtime/base/pages.h"
#include "runtime/ranks/launch.h"

#include <mpi.h>
#include <stdlib.h>

static MPI_Comm everyone; // a copy, which no message of the rest of the process gets into
static int own_rank;

static void on_mpi_error(UNUSED MPI_Comm *comm, int *code, ...) { // NOLINT(*-non-const-parameter)
    char cause[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(*code, cause, &length);
    fail(EXIT_ERROR, "rank %d lost its peers at step %lld: %s", own_rank, (long long)heartbeat.step,
         cause);
}

static void start_mpi(void) {
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0); // readers share the cores
    setenv("OMPI_MCA_orte_execute_quiet", "1", 0);  // a failure has our message alone
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
}

// Under another MPI's launcher every process believes that it is alone.
static void check_mpi(const World *world, Launch launch) {
    int size, threading;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Query_thread(&threading);
    if (launch.size > 1 && size == 1) {
        fail(EXIT_INPUT,
             "the launcher started %ld processes, but each is alone: it belongs to another MPI "
             "than this program, which uses %s. Use that MPI's mpirun, or srun --mpi=pmix",
             launch.size, comm_mpi_version());
    }
    if (size > 1 && threading < MPI_THREAD_MULTIPLE) {
        fail(EXIT_ERROR, "%s was %s without MPI_THREAD_MULTIPLE", comm_mpi_version(),
             world->started_mpi ? "built" : "started");
    }
}

static Comm open_comm(void) {
    Comm comm = {.mpi = &everyone};
    MPI_Errhandler handler;
    MPI_Comm_dup(MPI_COMM_WORLD, &everyone);
    MPI_Comm_rank(everyone, &comm.rank);
    MPI_Comm_size(everyone, &comm.size);
    own_rank = comm.rank;
    MPI_Comm_create_errhandler(on_mpi_error, &handler);
    MPI_Comm_set_errhandler(everyone, handler);
    MPI_Errhandler_free(&handler);
    return comm;
}

static void share_host(World *world, bool launched) {
    Comm *comm = &world->comm;
    MPI_Comm host = MPI_COMM_NULL;
    if (comm->mpi) {
        MPI_Comm_split_type(everyone, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
        MPI_Comm_rank(host, &comm->host_rank);
        MPI_Comm_size(host, &comm->host_size);
    }
    cpu_set_t mine = cores_allowed();
    AUTO_FREE cpu_set_t *all = NEW(cpu_set_t, comm->host_size);
    all[0] = mine;
    if (comm->mpi) {
        MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all, sizeof mine, MPI_BYTE, host);
        MPI_Comm_free(&host);
    }
    world->cores_idle = launched && cores_left_idle(all, comm->host_size);
    world->threads = cores_share(all, comm->host_size, comm->host_rank);
    pages_share_host(comm->host_size);
}

World world_join(void) {
    Launch launch = launch_read();
    int running, ended;
    MPI_Initialized(&running);
    MPI_Finalized(&ended);
    if (ended) {
        fail(EXIT_INPUT, "this process has ended MPI, which cannot start again");
    }
    World world = {.comm = comm_alone,
                   .started_mpi = !running && launch.rank >= 0 && launch.size != 1};
    if (world.started_mpi) {
        start_mpi();
    }
    if (running || world.started_mpi) {
        check_mpi(&world, launch);
        world.comm = open_comm();
    }
    share_host(&world, launch.rank >= 0);
    return world;
}

void world_leave(const World *world) {
    if (world->comm.mpi) {
        MPI_Comm_free(&everyone);
    }
    if (world->started_mpi) {
        MPI_Finalize();
    }
}

void world_warn_of_binding(const World *world) {
    if (world->cores_idle) {
        log_warning("the launcher has bound the ranks to a few of this host's cores, threads and "
                    "all; add --bind-to none to mpirun to use the rest");
    }
}
