#include "runtime/ranks/collectives.h"

#include "runtime/base/memory.h"
#include "runtime/ranks/roll_call.h"

// The host's collectives serve a device whose memory is the host's.
static void reduce_on_host(const Comm *comm, UNUSED Stream *stream, void *data, size_t count,
                           Type type, Reduction reduction) {
    comm_all_reduce(comm, data, count, type, reduction);
}

static void exchange_on_host(const Comm *comm, UNUSED Stream *stream, const void *send,
                             const int64_t *send_counts, void *receive,
                             const int64_t *receive_counts, size_t item_bytes) {
    comm_all_to_all_v(comm, send, send_counts, receive, receive_counts, item_bytes);
}

const CollectiveOps collective_mpi_ops = {
    .version = comm_mpi_version, .all_reduce = reduce_on_host, .all_to_all_v = exchange_on_host};

Comm *collectives_open(const Comm *ranks, const CollectiveOps *ops, bool always_exchange) {
    Comm *comm = memory_copy(ranks, sizeof *ranks);
    comm->ops = ops;
    comm->exchanging = always_exchange || comm->size > 1;
    if (comm->exchanging && ops->open) {
        ops->open(comm);
    }
    return comm;
}

static void count_queued(const Comm *comm) {
    if (comm->roll_call && comm->ops != &collective_mpi_ops) {
        comm->roll_call->device_calls++;
    }
}

int64_t collective_all_reduce_bytes(int64_t bytes, int ranks) {
    return 2 * bytes * (ranks - 1) / ranks;
}

void collective_all_reduce(Comm *comm, Stream *stream, void *data, size_t count, Type type,
                           Reduction reduction) {
    if (comm->exchanging && count > 0) {
        REQUIRE(!stream->device->capturing);
        comm->ops->all_reduce(comm, stream, data, count, type, reduction);
        count_queued(comm);
        comm->bytes_sent +=
            collective_all_reduce_bytes((int64_t)(count * type_size(type)), comm->size);
    }
}

void collective_all_to_all_v(Comm *comm, Stream *stream, const void *send,
                             const int64_t *send_counts, void *receive,
                             const int64_t *receive_counts, size_t item_bytes) {
    REQUIRE(comm->exchanging && !stream->device->capturing);
    comm->ops->all_to_all_v(comm, stream, send, send_counts, receive, receive_counts, item_bytes);
    count_queued(comm);
    for (int peer = 0; peer < comm->size; peer++) {
        comm->bytes_sent += peer == comm->rank ? 0 : send_counts[peer] * (int64_t)item_bytes;
    }
}
