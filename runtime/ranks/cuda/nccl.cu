// Collectives between GPUs, through one NCCL communicator.
#include "runtime/device/cuda/cuda.cuh"

#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <glob.h>
#include <initializer_list>
#include <nccl.h>
#include <unistd.h>

extern "C" {
#include "runtime/base/heartbeat.h"
#include "runtime/base/log.h"
#include "runtime/ranks/collectives.h"
}

static int own_rank; // for messages

static void check(ncclResult_t result) {
    if (result != ncclSuccess && result != ncclInProgress) {
        fail(EXIT_ERROR, "NCCL on rank %d: %s: %s", own_rank, ncclGetErrorString(result),
             ncclGetLastError(nullptr));
    }
}

// After an asynchronous error a collective may never end, so the watchdog asks for one.
static void poll_errors(void *handle) {
    ncclResult_t state;
    check(ncclCommGetAsyncError(static_cast<ncclComm_t>(handle), &state));
    check(state);
}

// Slurm's --gpus-per-task forbids a task the device files of the other tasks' GPUs.
static bool peers_gpus_are_hidden(const Comm *ranks) {
    glob_t files;
    int allowed = 0;
    if (glob("/dev/nvidia[0-9]*", 0, nullptr, &files) == 0) {
        for (size_t i = 0; i < files.gl_pathc; i++) {
            int descriptor = open(files.gl_pathv[i], O_RDONLY | O_CLOEXEC);
            allowed += descriptor >= 0 && close(descriptor) == 0;
        }
        globfree(&files);
    }
    return allowed > 0 && allowed < ranks->host_size;
}

// NCCL takes these settings only from the environment. The user's own hold.
static void configure_nccl(const Comm *ranks) {
    setenv("NCCL_RUNTIME_CONNECT", "0", 0); // so that the all-reduces take their memory at once
    setenv("NCCL_NVLS_ENABLE", "0", 0);     // sums in the switch come in no fixed order
    for (const char *name : {"NCCL_NVLS_ENABLE", "NCCL_COLLNET_ENABLE"}) {
        const char *value = getenv(name);
        if (value && strcmp(value, "0") != 0) {
            log_warning("%s=%s lets switches sum the gradients, so a rerun or a resume may not "
                        "give the same bits",
                        name, value);
        }
    }
    if (comm_max(ranks, peers_gpus_are_hidden(ranks) && !getenv("NCCL_P2P_DISABLE"))) {
        setenv("NCCL_P2P_DISABLE", "1", 0); // it would try all the same, and fail
        log_warning("ranks may not open each other's GPUs, so they exchange through host memory, "
                    "which is slower; under Slurm, ask for --gpus-per-node, not --gpus-per-task");
    }
}

// NCCL takes memory for a peer at the first message. That must come before the tables take theirs.
static void connect_all(ncclComm_t comm, int rank, int ranks) {
    int64_t *words;
    cudaStream_t stream = cudaStreamPerThread;
    CUDA_CHECK(cudaMalloc(&words, 2 * ranks * sizeof *words));
    CUDA_CHECK(cudaMemsetAsync(words, 0, 2 * ranks * sizeof *words, stream));
    check(ncclGroupStart());
    for (int peer = 0; peer < ranks; peer++) {
        if (peer != rank) {
            check(ncclSend(words + peer, 1, ncclInt64, peer, comm, stream));
            check(ncclRecv(words + ranks + peer, 1, ncclInt64, peer, comm, stream));
        }
    }
    check(ncclGroupEnd());
    check(ncclAllReduce(words, words, ranks, ncclInt64, ncclSum, comm, stream));
    CUDA_CHECK(cudaStreamSynchronize(stream));
    CUDA_CHECK(cudaFree(words));
}

static void close_nccl(void *handle, void *) {
    heartbeat_set_poll(nullptr, nullptr);
    device_hold_off_captures();
    check(ncclCommDestroy(static_cast<ncclComm_t>(handle)));
    fail_pop();
}

static void open_nccl(Comm *ranks) {
    ncclUniqueId id = {};
    ncclComm_t comm;
    own_rank = ranks->rank;
    configure_nccl(ranks);
    if (ranks->rank == 0) {
        check(ncclGetUniqueId(&id));
    }
    comm_broadcast(ranks, &id, sizeof id);
    heartbeat_wait_begin("NCCL's start-up", true);
    device_hold_off_captures();
    check(ncclCommInitRank(&comm, ranks->size, id, ranks->rank));
    scope_hold(scope_current(), close_nccl, comm, nullptr);
    heartbeat_set_poll(poll_errors, comm);
    connect_all(comm, ranks->rank, ranks->size);
    fail_pop();
    heartbeat_wait_end();
    ranks->handle = comm;
}

static const char *version() {
    static char name[32];
    int code;
    check(ncclGetVersion(&code));
    snprintf(name, sizeof name, "NCCL %d.%d.%d", code / 10000, code / 100 % 100, code % 100);
    return name;
}

static void all_reduce(const Comm *ranks, Stream *stream, void *data, size_t count, Type type,
                       Reduction reduction) {
    ncclDataType_t kind = type == TYPE_F32 ? ncclFloat : type == TYPE_F64 ? ncclDouble : ncclInt64;
    ncclRedOp_t op = reduction == REDUCE_SUM ? ncclSum : ncclMax;
    heartbeat_wait_begin("NCCL's all-reduce", true);
    check(ncclAllReduce(data, data, count, kind, op, static_cast<ncclComm_t>(ranks->handle),
                        cuda_stream(stream)));
    heartbeat_wait_end();
}

static void all_to_all_v(const Comm *ranks, Stream *stream, const void *send,
                         const int64_t *send_counts, void *receive, const int64_t *receive_counts,
                         size_t item_bytes) {
    auto comm = static_cast<ncclComm_t>(ranks->handle);
    auto from = static_cast<const char *>(send);
    auto to = static_cast<char *>(receive);
    heartbeat_wait_begin("NCCL's all-to-all", true);
    check(ncclGroupStart());
    for (int peer = 0; peer < ranks->size; peer++) {
        size_t out = send_counts[peer] * item_bytes, in = receive_counts[peer] * item_bytes;
        if (peer == ranks->rank) {
            stream_copy(stream, to, from, in);
        }
        if (peer != ranks->rank && out) {
            check(ncclSend(from, out, ncclChar, peer, comm, cuda_stream(stream)));
        }
        if (peer != ranks->rank && in) {
            check(ncclRecv(to, in, ncclChar, peer, comm, cuda_stream(stream)));
        }
        from += out;
        to += in;
    }
    check(ncclGroupEnd());
    heartbeat_wait_end();
}

const CollectiveOps collective_nccl_ops = {
    .open = open_nccl, .version = version, .all_reduce = all_reduce, .all_to_all_v = all_to_all_v};
