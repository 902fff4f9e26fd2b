#include "runtime/comm.h"

#include "runtime/fail.h"
#include "runtime/memory.h"

#include <stdlib.h>

Comm *comm_open(const CommOps *ops, bool always_exchange) {
    Comm *comm = NEW(Comm, 1);
    *comm = (Comm){.ops = ops, .rank = world_rank(), .size = world_size()};
    comm->exchanging = always_exchange || comm->size > 1;
    if (comm->exchanging && ops->open) {
        comm->handle = ops->open();
    }
    return comm;
}

void comm_close(Comm *comm) {
    if (comm->handle) {
        comm->ops->close(comm->handle);
    }
    free(comm);
}

int64_t comm_all_reduce_bytes(int64_t bytes, int ranks) {
    return 2 * bytes * (ranks - 1) / ranks;
}

void comm_all_reduce(Comm *comm, Stream *stream, void *data, size_t count, Type type,
                     Reduction reduction) {
    if (comm->exchanging && count > 0) {
        REQUIRE(!stream->device->capturing);
        comm->ops->all_reduce(comm->handle, stream, data, count, type, reduction);
        comm->bytes_sent += comm_all_reduce_bytes((int64_t)(count * type_size(type)), comm->size);
    }
}

void comm_all_to_all_v(Comm *comm, Stream *stream, const void *send, const int64_t *send_counts,
                       void *receive, const int64_t *receive_counts, size_t item_bytes) {
    REQUIRE(comm->exchanging && !stream->device->capturing);
    comm->ops->all_to_all_v(comm->handle, stream, send, send_counts, receive, receive_counts,
                            item_bytes);
    for (int peer = 0; peer < comm->size; peer++) {
        comm->bytes_sent += peer == comm->rank ? 0 : send_counts[peer] * (int64_t)item_bytes;
    }
}
