// Collectives on device memory, ordered on a stream. Every rank makes the same calls in the same
// order, and never inside device_replay while `exchanging` is set.
#pragma once

#include "runtime/device.h"
#include "runtime/world.h"

typedef struct Comm Comm;

typedef struct CommOps {
    void *(*open)(void); // NULL if there is nothing to open
    const char *(*version)(void);
    void (*close)(void *handle);
    void (*all_reduce)(void *handle, Stream *stream, void *data, size_t count, Type type,
                       Reduction reduction);
    void (*all_to_all_v)(void *handle, Stream *stream, const void *send, const int64_t *send_counts,
                         void *receive, const int64_t *receive_counts, size_t item_bytes);
} CommOps;

struct Comm {
    const CommOps *ops;
    void *handle;
    int rank, size;
    // Whether the several-rank path is taken: always on several ranks, and on one to measure it.
    bool exchanging;
    int64_t bytes_sent; // to other ranks, so far
};

extern const CommOps comm_mpi_ops, comm_nccl_ops;

Comm *comm_open(const CommOps *ops, bool always_exchange); // collective
void comm_close(Comm *comm);

// In place, on TYPE_F32, TYPE_F64 or TYPE_I64. Does nothing unless `exchanging`.
void comm_all_reduce(Comm *comm, Stream *stream, void *data, size_t count, Type type,
                     Reduction reduction);

// As world_all_to_all_v; the counts are on the host, and are read during the call. Only while
// `exchanging`.
void comm_all_to_all_v(Comm *comm, Stream *stream, const void *send, const int64_t *send_counts,
                       void *receive, const int64_t *receive_counts, size_t item_bytes);

// What a rank sends in a ring's all-reduce of `bytes`.
int64_t comm_all_reduce_bytes(int64_t bytes, int ranks);
