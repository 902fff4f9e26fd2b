#include "runtime/ranks/comm.h"

#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"
#include "runtime/ranks/roll_call.h"

#include <mpi.h>
#include <stdlib.h>

const Comm comm_alone = {.size = 1, .host_size = 1};

static MPI_Comm mpi_of(const Comm *comm) {
    return *(const MPI_Comm *)comm->mpi;
}

// Larger transfers are cut into pieces.
static size_t message_limit(void) {
    static _Atomic size_t limit;
    if (!limit) {
        const char *lowered = getenv("DLRM_MESSAGE_BYTES");
        long long bytes = lowered ? strtoll(lowered, NULL, 10) : 0;
        limit = bytes >= 8 && bytes < 1 << 30 ? (size_t)bytes / 8 * 8 : 1 << 30;
    }
    return limit;
}

// The size of the message that starts `done` bytes into a transfer.
static int piece(size_t bytes, size_t done) {
    return (int)MIN(bytes - done, message_limit());
}

// Begins a collective, which heartbeat_wait_end ends.
static void enter(const Comm *comm, const char *collective) {
    heartbeat_wait_begin(collective, true);
    if (comm->roll_call) {
        roll_call_attend(comm->roll_call);
    }
}

void comm_barrier(const Comm *comm) {
    if (comm->size > 1) {
        enter(comm, "a barrier");
        MPI_Barrier(mpi_of(comm));
        heartbeat_wait_end();
    }
}

void comm_broadcast(const Comm *comm, void *data, size_t bytes) {
    for (size_t done = 0; comm->size > 1 && done < bytes; done += message_limit()) {
        enter(comm, "a broadcast");
        MPI_Bcast((char *)data + done, piece(bytes, done), MPI_BYTE, 0, mpi_of(comm));
        heartbeat_wait_end();
    }
}

void comm_broadcast_text(const Comm *comm, char **text) {
    size_t bytes = *text ? strlen(*text) + 1 : 0;
    comm_broadcast(comm, &bytes, sizeof bytes);
    if (comm->rank != 0) {
        memory_free(*text);
        *text = bytes ? NEW(char, bytes) : NULL;
    }
    comm_broadcast(comm, *text, bytes);
}

void comm_all_reduce(const Comm *comm, void *data, size_t count, Type type, Reduction reduction) {
    MPI_Datatype integer = reduction == REDUCE_SUM ? MPI_UINT64_T : MPI_INT64_T;
    MPI_Datatype kind = type == TYPE_F32 ? MPI_FLOAT : type == TYPE_F64 ? MPI_DOUBLE : integer;
    MPI_Op op = reduction == REDUCE_SUM ? MPI_SUM : MPI_MAX;
    size_t bytes = count * type_size(type);
    for (size_t done = 0; comm->size > 1 && done < bytes; done += message_limit()) {
        enter(comm, "an all-reduce");
        MPI_Allreduce(MPI_IN_PLACE, (char *)data + done, piece(bytes, done) / (int)type_size(type),
                      kind, op, mpi_of(comm));
        heartbeat_wait_end();
    }
}

int64_t comm_sum(const Comm *comm, int64_t value) {
    comm_all_reduce(comm, &value, 1, TYPE_I64, REDUCE_SUM);
    return value;
}

int64_t comm_max(const Comm *comm, int64_t value) {
    comm_all_reduce(comm, &value, 1, TYPE_I64, REDUCE_MAX);
    return value;
}

// Posts the sends or receives of one transfer, and returns the end of the requests.
static MPI_Request *post(const Comm *comm, MPI_Request *request, bool sending, char *data,
                         size_t bytes, int peer) {
    for (size_t done = 0; done < bytes; done += message_limit(), request++) {
        if (sending) {
            MPI_Isend(data + done, piece(bytes, done), MPI_BYTE, peer, 0, mpi_of(comm), request);
        } else {
            MPI_Irecv(data + done, piece(bytes, done), MPI_BYTE, peer, 0, mpi_of(comm), request);
        }
    }
    return request;
}

// With `same_to_all`, each rank's items start at `send`; else they lie one after the other.
static void exchange(const Comm *comm, const char *send, const int64_t *send_counts,
                     bool same_to_all, char *receive, const int64_t *receive_counts,
                     size_t item_bytes) {
    size_t most = 0, sent = 0, received = 0;
    for (int peer = 0; peer < comm->size; peer++) {
        most +=
            2 + (size_t)(send_counts[peer] + receive_counts[peer]) * item_bytes / message_limit();
    }
    MPI_Request *requests = NEW(MPI_Request, most), *end = requests;
    enter(comm, "an all-to-all");
    for (int peer = 0; peer < comm->size; peer++) {
        size_t out = (size_t)send_counts[peer] * item_bytes,
               in = (size_t)receive_counts[peer] * item_bytes;
        if (in && peer == comm->rank) {
            memcpy(receive + received, send + sent, in);
        } else if (peer != comm->rank) {
            end = in ? post(comm, end, false, receive + received, in, peer) : end;
            end = out ? post(comm, end, true, (char *)send + sent, out, peer) : end;
        }
        sent += same_to_all ? 0 : out;
        received += in;
    }
    for (MPI_Request *request = requests; request < end; request++) {
        MPI_Wait(request, MPI_STATUS_IGNORE); // NOLINT(*MPI-Checker): posted above
    }
    heartbeat_wait_end();
    memory_free(requests);
}

void comm_all_to_all_v(const Comm *comm, const void *send, const int64_t *send_counts,
                       void *receive, const int64_t *receive_counts, size_t item_bytes) {
    exchange(comm, send, send_counts, false, receive, receive_counts, item_bytes);
}

void comm_all_to_all(const Comm *comm, const void *send, void *receive, size_t bytes) {
    REQUIRE(bytes <= INT32_MAX);
    if (comm->size == 1) {
        memcpy(receive, send, bytes);
        return;
    }
    enter(comm, "an all-to-all");
    MPI_Alltoall(send, (int)bytes, MPI_BYTE, receive, (int)bytes, MPI_BYTE, mpi_of(comm));
    heartbeat_wait_end();
}

void *comm_deal(const Comm *comm, const void *send, const int64_t *send_counts, size_t item_bytes,
                int64_t *count) {
    AUTO_FREE int64_t *received = NEW(int64_t, comm->size);
    comm_all_to_all(comm, send_counts, received, sizeof *received);
    *count = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        *count += received[rank];
    }
    void *own = memory_alloc((size_t)*count, item_bytes);
    comm_all_to_all_v(comm, send, send_counts, own, received, item_bytes);
    return own;
}

void comm_all_gather(const Comm *comm, const void *mine, void *all, size_t bytes) {
    REQUIRE(bytes <= INT32_MAX);
    if (comm->size == 1) {
        memcpy(all, mine, bytes);
        return;
    }
    enter(comm, "an all-gather");
    MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, mpi_of(comm));
    heartbeat_wait_end();
}

// Sends this rank's bytes to each rank below `receivers`.
static void *gather(const Comm *comm, int receivers, const void *mine, size_t bytes,
                    size_t *total) {
    AUTO_FREE int64_t *sent = NEW(int64_t, comm->size), *received = NEW(int64_t, comm->size);
    for (int rank = 0; rank < receivers; rank++) {
        sent[rank] = (int64_t)bytes;
    }
    comm_all_to_all(comm, sent, received, sizeof *sent);
    *total = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        *total += (size_t)received[rank];
    }
    char *all = comm->rank < receivers ? NEW(char, *total) : NULL;
    exchange(comm, mine, sent, true, all, received, 1);

    return all;
}

void *comm_all_gather_v(const Comm *comm, const void *mine, size_t bytes) {
    return gather(comm, comm->size, mine, bytes, &(size_t){0});
}

void *comm_gather(const Comm *comm, const void *mine, size_t bytes, size_t *total) {
    return gather(comm, 1, mine, bytes, total);
}

const char *comm_mpi_version(void) {
    static char name[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(name, &length);
    name[strcspn(name, ",\n")] = '\0';
    for (char *tab = name; (tab = strchr(tab, '\t'));) {
        *tab = ' ';
    }
    return name;
}
