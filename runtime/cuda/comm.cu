// Collectives between GPUs, through one NCCL communicator.
#include "runtime/cuda/cuda.cuh"

#include <cstdio>
#include <nccl.h>

extern "C" {
#include "runtime/comm.h"
#include "runtime/sentinel.h"
}

static void check(ncclResult_t result) {
    if (result != ncclSuccess && result != ncclInProgress) {
        fail(EXIT_ERROR, "NCCL on rank %d: %s: %s", world_rank(), ncclGetErrorString(result),
             ncclGetLastError(nullptr));
    }
}

// After an asynchronous error a collective may never end, so the sentinel asks for one.
static void poll_errors(void *handle) {
    ncclResult_t state;
    check(ncclCommGetAsyncError(static_cast<ncclComm_t>(handle), &state));
    check(state);
}

static void *open_nccl() {
    ncclUniqueId id = {};
    ncclComm_t comm;
    if (world_rank() == 0) {
        check(ncclGetUniqueId(&id));
    }
    world_broadcast(&id, sizeof id, 0);
    sentinel_wait_begin("NCCL's start-up", true);
    check(ncclCommInitRank(&comm, world_size(), id, world_rank()));
    sentinel_wait_end();
    sentinel_set_poll(poll_errors, comm);
    return comm;
}

static const char *version() {
    static char name[32];
    int code;
    check(ncclGetVersion(&code));
    snprintf(name, sizeof name, "NCCL %d.%d.%d", code / 10000, code / 100 % 100, code % 100);
    return name;
}

static void close_nccl(void *handle) {
    sentinel_set_poll(nullptr, nullptr);
    world_barrier();
    check(ncclCommDestroy(static_cast<ncclComm_t>(handle)));
}

static void all_reduce(void *handle, Stream *stream, void *data, size_t count, Type type,
                       Reduction reduction) {
    ncclDataType_t kind = type == TYPE_F32 ? ncclFloat : type == TYPE_F64 ? ncclDouble : ncclInt64;
    ncclRedOp_t op = reduction == REDUCE_SUM   ? ncclSum
                     : reduction == REDUCE_MAX ? ncclMax
                                               : ncclMin;
    sentinel_wait_begin("NCCL's all-reduce", true);
    check(ncclAllReduce(data, data, count, kind, op, static_cast<ncclComm_t>(handle),
                        cuda_stream(stream)));
    sentinel_wait_end();
}

static void all_to_all_v(void *handle, Stream *stream, const void *send, const int64_t *send_counts,
                         void *receive, const int64_t *receive_counts, size_t item_bytes) {
    auto comm = static_cast<ncclComm_t>(handle);
    auto from = static_cast<const char *>(send);
    auto to = static_cast<char *>(receive);
    sentinel_wait_begin("NCCL's all-to-all", true);
    check(ncclGroupStart());
    for (int peer = 0; peer < world_size(); peer++) {
        size_t out = send_counts[peer] * item_bytes, in = receive_counts[peer] * item_bytes;
        if (peer == world_rank()) {
            stream_copy(stream, to, from, in);
        }
        if (peer != world_rank() && out) {
            check(ncclSend(from, out, ncclChar, peer, comm, cuda_stream(stream)));
        }
        if (peer != world_rank() && in) {
            check(ncclRecv(to, in, ncclChar, peer, comm, cuda_stream(stream)));
        }
        from += out;
        to += in;
    }
    check(ncclGroupEnd());
    sentinel_wait_end();
}

const CommOps comm_nccl_ops = {.open = open_nccl,
                               .version = version,
                               .close = close_nccl,
                               .all_reduce = all_reduce,
                               .all_to_all_v = all_to_all_v};
