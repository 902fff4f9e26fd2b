// Gathering and pooling on the CPU.
#include "embedding/ops/cpu/cpu.h"
#include "embedding/ops/kernels/vectors.h"
#include "runtime/base/thread_loop.h"
#include "runtime/base/vector.h"

enum { AHEAD = 12, PREFETCHED_BYTES = 3072, WIDEST = 128 };

VECTORISED static void gather_block(GatherArgs args, int first, int end) {
    int bytes = args.shape.stride * (int)type_size(args.from.type);
    for (int i = first; i < end; i++) {
        const char *from = gather_source(&args, i);
        const char *later = i + AHEAD < end ? gather_source(&args, i + AHEAD) : NULL;
        char *to = vector_at(args.to, i);
        prefetch_bytes(later, later ? bytes : 0);
        if (from && args.from.type == args.to.type) {
            memcpy(to, from, (size_t)bytes);
            continue;
        }
        for (int part = 0; args.to.type == TYPE_I8 && part < args.shape.parts; part++) {
            gather_scale(&args, i, part);
        }
        for (int column = 0; column < args.shape.stride; column += 8) {
            gather_float8(&args, from, to, column);
        }
    }
}

void embedding_cpu_gather(UNUSED Stream *stream, const GatherArgs *args) {
    int count = *args->count;
    THREADS_IF(
        count > 8 * BLOCK, for (int first = 0; first < count; first += 4 * BLOCK) {
            gather_block(*args, first, MIN(first + 4 * BLOCK, count));
        })
}

// Pools a bag's `width` columns from `column` on, with the sums in registers where `width` and
// `type` are constants. The first columns fetch whole rows ahead.
PORTABLE void pool_columns(const PoolArgs *args, Type type, int bag, int last, int column,
                           int width) {
    _Alignas(64) float sum[WIDEST] = {0};
    int bytes = args->stride * (int)type_size(type), ahead = 4 + PREFETCHED_BYTES / bytes;
    for (int i = args->offsets[bag]; i < args->offsets[bag + 1]; i++) {
        if (column == 0 && i + ahead < last && args->index[i + ahead] >= 0) {
            prefetch_bytes(vector_at(args->from, args->index[i + ahead]), bytes);
        }
        if (args->index[i] >= 0) {
            add_vector(sum,
                       vector_at(args->from, args->index[i]) + (size_t)column * type_size(type),
                       type, 1, width);
        }
    }
    store_vector(bag_vector(args, bag) + (size_t)column * type_size(args->to.type), args->to.type,
                 sum, bag_scale(args, bag), width);
}

VECTORISED static void pool_block(PoolArgs args, int first, int end) {
    int last = args.offsets[end];
    for (int bag = first; bag < end; bag++) {
        for (int column = 0, width; column < args.stride; column += width) {
            width = MIN(args.stride - column, WIDEST);
            if (args.from.type == TYPE_F32 && width == WIDEST) {
                pool_columns(&args, TYPE_F32, bag, last, column, WIDEST);
            } else if (args.from.type == TYPE_F32 && width == WIDEST / 4) {
                pool_columns(&args, TYPE_F32, bag, last, column, WIDEST / 4);
            } else {
                pool_columns(&args, args.from.type, bag, last, column, width);
            }
        }
    }
}

void embedding_cpu_pool(UNUSED Stream *stream, const PoolArgs *args) {
    int count = args->samples * args->bags;
    if (count <= BLOCK || omp_get_max_threads() == 1) {
        pool_block(*args, 0, count);
        return;
    }
#pragma omp parallel for schedule(dynamic)
    for (int first = 0; first < count; first += BLOCK) {
        pool_block(*args, first, MIN(first + BLOCK, count));
    }
}
