// Collectives for devices whose memory is the host's.
#include "runtime/comm.h"

static void all_reduce(void *handle, Stream *stream, void *data, size_t count, Type type,
                       Reduction reduction) {
    (void)handle, (void)stream;
    world_all_reduce(data, count, type, reduction);
}

static void all_to_all_v(void *handle, Stream *stream, const void *send, const int64_t *send_counts,
                         void *receive, const int64_t *receive_counts, size_t item_bytes) {
    (void)handle, (void)stream;
    world_all_to_all_v(send, send_counts, receive, receive_counts, item_bytes);
}

const CommOps comm_mpi_ops = {
    .version = world_library, .all_reduce = all_reduce, .all_to_all_v = all_to_all_v};
