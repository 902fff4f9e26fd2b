#include "runtime/world.h"

#include "runtime/cores.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "runtime/sentinel.h"
#include "runtime/text.h"

#include <mpi.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static struct {
    bool uses_mpi, cores_idle;
    int rank, size, host_rank, host_size;
    MPI_Request *requests;
    size_t request_capacity;
} world = {.size = 1, .host_size = 1};

// Open MPI's plugins leak, and are unloaded before a suppression could name them. So LeakSanitizer,
// which calls this, checks only processes that do not start MPI.
int __lsan_is_turned_off(void); // NOLINT(bugprone-reserved-identifier)
int __lsan_is_turned_off(void) {
    return world.uses_mpi;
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

bool world_is_first_process(void) {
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
             launch.size, world_library());
    }
}

static void choose_threads(MPI_Comm host, bool launched) {
    cpu_set_t mine = cores_allowed(), *all = NEW(cpu_set_t, world.host_size);
    all[0] = mine;
    if (world.uses_mpi) {
        MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all, sizeof mine, MPI_BYTE, host);
    }
    world.cores_idle = launched && cores_left_idle(all, world.host_size);
    if (!getenv("OMP_NUM_THREADS")) {
        omp_set_num_threads(cores_share(all, world.host_size, world.host_rank));
    }
    free(all);
}

void world_start(void) {
    signal(SIGXFSZ, SIG_IGN); // a file-size limit is then an error of the write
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
            fail(EXIT_ERROR, "%s was built without MPI_THREAD_MULTIPLE", world_library());
        }
        world.uses_mpi = true;
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
        MPI_Comm_rank(host, &world.host_rank);
        MPI_Comm_size(host, &world.host_size);
    }
    choose_threads(host, launch.rank >= 0);
    if (world.uses_mpi) {
        MPI_Comm_free(&host);
    }
    sentinel_start(world.size > 1);
}

void world_finish(void) {
    world_barrier();
    sentinel_stop();
    if (world.uses_mpi) {
        MPI_Finalize();
    }
    free(world.requests);
}

int world_rank(void) {
    return world.rank;
}

int world_size(void) {
    return world.size;
}

int world_host_rank(void) {
    return world.host_rank;
}

int world_host_size(void) {
    return world.host_size;
}

const char *world_binding_advice(void) {
    return world.cores_idle ? "the launcher has bound the ranks to a few of this host's cores, "
                              "threads and all; add --bind-to none to mpirun to use the rest"
                            : NULL;
}

size_t world_message_limit(void) {
    static size_t limit;
    if (!limit) {
        const char *lowered = getenv("DLRM_MESSAGE_BYTES");
        long long bytes = lowered ? strtoll(lowered, NULL, 10) : 0;
        limit = bytes >= 8 && bytes < 1 << 30 ? (size_t)bytes / 8 * 8 : 1 << 30;
    }
    return limit;
}

// The size of the message that starts `done` bytes into a transfer.
static int piece(size_t bytes, size_t done) {
    return (int)MIN(bytes - done, world_message_limit());
}

void world_barrier(void) {
    if (world.size > 1) {
        sentinel_wait_begin("a barrier", true);
        MPI_Barrier(MPI_COMM_WORLD);
        sentinel_wait_end();
    }
}

void world_broadcast(void *data, size_t bytes, int root) {
    for (size_t done = 0; world.size > 1 && done < bytes; done += world_message_limit()) {
        sentinel_wait_begin("a broadcast", true);
        MPI_Bcast((char *)data + done, piece(bytes, done), MPI_BYTE, root, MPI_COMM_WORLD);
        sentinel_wait_end();
    }
}

void world_broadcast_text(char **text, int root) {
    size_t bytes = *text ? strlen(*text) + 1 : 0;
    world_broadcast(&bytes, sizeof bytes, root);
    if (world.rank != root) {
        free(*text);
        *text = bytes ? NEW(char, bytes) : NULL;
    }
    world_broadcast(*text, bytes, root);
}

void world_all_reduce(void *data, size_t count, Type type, Reduction reduction) {
    MPI_Datatype integer = reduction == REDUCE_SUM ? MPI_UINT64_T : MPI_INT64_T;
    MPI_Datatype kind = type == TYPE_F32 ? MPI_FLOAT : type == TYPE_F64 ? MPI_DOUBLE : integer;
    MPI_Op op = reduction == REDUCE_SUM ? MPI_SUM : reduction == REDUCE_MAX ? MPI_MAX : MPI_MIN;
    size_t bytes = count * type_size(type);
    for (size_t done = 0; world.size > 1 && done < bytes; done += world_message_limit()) {
        sentinel_wait_begin("an all-reduce", true);
        MPI_Allreduce(MPI_IN_PLACE, (char *)data + done, piece(bytes, done) / (int)type_size(type),
                      kind, op, MPI_COMM_WORLD);
        sentinel_wait_end();
    }
}

int64_t world_sum(int64_t value) {
    world_all_reduce(&value, 1, TYPE_I64, REDUCE_SUM);
    return value;
}

int64_t world_max(int64_t value) {
    world_all_reduce(&value, 1, TYPE_I64, REDUCE_MAX);
    return value;
}

// Posts the sends or receives of one transfer, and returns the new number of requests.
static size_t post(size_t posted, bool sending, char *data, size_t bytes, int peer) {
    for (size_t done = 0; done < bytes; done += world_message_limit()) {
        if (posted == world.request_capacity) {
            world.request_capacity = 2 * posted + 16;
            world.requests =
                memory_resize(world.requests, world.request_capacity, sizeof(MPI_Request));
        }
        MPI_Request *request = &world.requests[posted++];
        if (sending) {
            MPI_Isend(data + done, piece(bytes, done), MPI_BYTE, peer, 0, MPI_COMM_WORLD, request);
        } else {
            MPI_Irecv(data + done, piece(bytes, done), MPI_BYTE, peer, 0, MPI_COMM_WORLD, request);
        }
    }
    return posted;
}

// With NULL `send_counts`, every rank gets the same `common` items.
static void exchange(const char *send, const int64_t *send_counts, size_t common, char *receive,
                     const int64_t *receive_counts, size_t item_bytes) {
    size_t posted = 0, sent = 0, received = 0;
    for (int peer = 0; peer < world.size; peer++) {
        size_t out = (send_counts ? (size_t)send_counts[peer] : common) * item_bytes;
        size_t in = (size_t)receive_counts[peer] * item_bytes;
        if (in && peer == world.rank) {
            memcpy(receive + received, send + sent, in);
        } else if (peer != world.rank) {
            posted = in ? post(posted, false, receive + received, in, peer) : posted;
            posted = out ? post(posted, true, (char *)send + sent, out, peer) : posted;
        }
        sent += send_counts ? out : 0;
        received += in;
    }
    sentinel_wait_begin("an all-to-all", true);
    for (size_t i = 0; i < posted; i++) {
        MPI_Wait(&world.requests[i], MPI_STATUS_IGNORE); // NOLINT(*MPI-Checker): posted above
    }
    sentinel_wait_end();
}

void world_all_to_all_v(const void *send, const int64_t *send_counts, void *receive,
                        const int64_t *receive_counts, size_t item_bytes) {
    exchange(send, send_counts, 0, receive, receive_counts, item_bytes);
}

void world_all_to_all(const void *send, void *receive, size_t bytes) {
    REQUIRE(bytes <= INT32_MAX);
    if (world.size == 1) {
        memcpy(receive, send, bytes);
        return;
    }
    sentinel_wait_begin("an all-to-all", true);
    MPI_Alltoall(send, (int)bytes, MPI_BYTE, receive, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
    sentinel_wait_end();
}

void world_all_gather(const void *mine, void *all, size_t bytes) {
    REQUIRE(bytes <= INT32_MAX);
    if (world.size == 1) {
        memcpy(all, mine, bytes);
        return;
    }
    sentinel_wait_begin("an all-gather", true);
    MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
    sentinel_wait_end();
}

void *world_all_gather_v(const void *mine, size_t bytes, int64_t *sizes) {
    int64_t own = (int64_t)bytes, total = 0;
    world_all_gather(&own, sizes, sizeof own);
    for (int rank = 0; rank < world.size; rank++) {
        total += sizes[rank];
    }
    char *all = NEW(char, total);
    exchange(mine, NULL, bytes, all, sizes, 1);
    return all;
}

void *world_gather(const void *mine, size_t bytes, size_t *total) {
    int64_t *sent = NEW(int64_t, world.size), *received = NEW(int64_t, world.size), sum = 0;
    sent[0] = (int64_t)bytes;
    world_all_to_all(sent, received, sizeof *sent);
    for (int rank = 0; rank < world.size; rank++) {
        sum += received[rank];
    }
    char *all = NEW(char, sum);
    exchange(mine, sent, 0, all, received, 1);
    free(sent);
    free(received);
    if (total) {
        *total = (size_t)sum;
    }
    if (world.rank != 0) {
        free(all);
        return NULL;
    }
    return all;
}

const char *world_library(void) {
    static char name[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(name, &length);
    name[strcspn(name, ",\n")] = '\0';
    for (char *tab = name; (tab = strchr(tab, '\t'));) {
        *tab = ' ';
    }
    return name;
}
