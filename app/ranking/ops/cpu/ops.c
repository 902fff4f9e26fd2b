#include "app/ranking/ops/kernels.h"
#include "runtime/base/thread_loop.h"
#include "runtime/base/vector.h"

enum { PARALLEL_VALUES = 1 << 16 };

VECTORISED static void scale_vector(const UnitLengthArgs *args, int item) {
    unit_length_item(args, item);
}

static void unit_length(UNUSED Stream *stream, const UnitLengthArgs *args) {
    THREADS_IF((int64_t)args->count * args->stride > PARALLEL_VALUES,
               for (int item = 0; item < args->count; item++) { scale_vector(args, item); })
}

VECTORISED static void sift_query(SiftArgs args, int query) {
    for (int64_t block = 0; block < sift_blocks(args.items); block++) {
        sift_block(&args, query, block);
    }
}

static void sift(UNUSED Stream *stream, const SiftArgs *args) {
    THREADS_IF((int64_t)args->queries * args->items > PARALLEL_VALUES,
               for (int query = 0; query < args->queries; query++) { sift_query(*args, query); })
}

static void keep(UNUSED Stream *stream, const SiftArgs *args) {
    THREADS_IF((int64_t)args->queries * args->items > PARALLEL_VALUES,
               for (int query = 0; query < args->queries; query++) { keep_item(args, query); })
}

const RankingOps ranking_cpu_ops = {RANKING_OPS(OP_ENTRY)};
