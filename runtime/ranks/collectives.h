// Collectives on device memory, ordered on a stream. Every rank makes the same calls in the same
// order, and never inside device_replay while comm->exchanging.
#pragma once

#include "runtime/device/device.h"
#include "runtime/ranks/comm.h"

typedef struct CollectiveOps {
    void (*open)(Comm *comm); // sets the handle, which the current scope holds; may be NULL
    const char *(*version)(void);
    void (*all_reduce)(const Comm *comm, Stream *stream, void *data, size_t count, Type type,
                       Reduction reduction);
    void (*all_to_all_v)(const Comm *comm, Stream *stream, const void *send,
                         const int64_t *send_counts, void *receive, const int64_t *receive_counts,
                         size_t item_bytes);
} CollectiveOps;

extern const CollectiveOps collective_mpi_ops, collective_nccl_ops;

// Collective. It lasts as long as the current scope.
Comm *collectives_open(const Comm *ranks, const CollectiveOps *ops, bool always_exchange);

// As comm_all_reduce. Does nothing unless comm->exchanging.
void collective_all_reduce(Comm *comm, Stream *stream, void *data, size_t count, Type type,
                           Reduction reduction);
// As comm_all_to_all_v, and only while comm->exchanging. The counts are read during the call.
void collective_all_to_all_v(Comm *comm, Stream *stream, const void *send,
                             const int64_t *send_counts, void *receive,
                             const int64_t *receive_counts, size_t item_bytes);

// What a rank sends in a ring's all-reduce of `bytes`.
int64_t collective_all_reduce_bytes(int64_t bytes, int ranks);
