// The ranks that work together, and their collectives on host memory. Every rank makes the same
// calls in the same order, from one thread. Sizes have no 2 GiB limit.
#pragma once

#include "runtime/base/numeric.h"

typedef enum Reduction { REDUCE_SUM, REDUCE_MAX } Reduction;

typedef struct Comm {
    int rank, size;
    int host_rank, host_size;   // among the ranks of this host
    const void *mpi;            // the address of an MPI_Comm; unused on one rank
    struct RollCall *roll_call; // or NULL, where a failure ends the job

    // These are set in the copy that collectives_open makes for a device.
    const struct CollectiveOps *ops;
    void *handle;
    bool exchanging;    // the several-rank path is taken, as it may be on one rank to measure it
    int64_t bytes_sent; // to other ranks, so far
} Comm;

extern const Comm comm_alone; // one rank, without MPI

void comm_barrier(const Comm *comm);
void comm_broadcast(const Comm *comm, void *data, size_t bytes); // from rank 0
// Replaces *text, a string to be freed or NULL, with a copy of rank 0's.
void comm_broadcast_text(const Comm *comm, char **text);

// In place, on TYPE_F32, TYPE_F64 or TYPE_I64. Every rank gets the same bits; integer sums wrap.
void comm_all_reduce(const Comm *comm, void *data, size_t count, Type type, Reduction reduction);
int64_t comm_sum(const Comm *comm, int64_t value);
int64_t comm_max(const Comm *comm, int64_t value);

// `all` gets `bytes` from each rank, in rank order.
void comm_all_gather(const Comm *comm, const void *mine, void *all, size_t bytes);
// The same with another size on each rank, into new memory.
void *comm_all_gather_v(const Comm *comm, const void *mine, size_t bytes);
// The same for rank 0 alone, which also gets the size. The others get NULL.
void *comm_gather(const Comm *comm, const void *mine, size_t bytes, size_t *total);

// `bytes` to and from each rank.
void comm_all_to_all(const Comm *comm, const void *send, void *receive, size_t bytes);
// Counts are in items, one count per rank, and the ranks' items lie one after the other.
void comm_all_to_all_v(const Comm *comm, const void *send, const int64_t *send_counts,
                       void *receive, const int64_t *receive_counts, size_t item_bytes);
// The same where no rank knows what it will get: into new memory, with the items in *count.
void *comm_deal(const Comm *comm, const void *send, const int64_t *send_counts, size_t item_bytes,
                int64_t *count);

const char *comm_mpi_version(void);
