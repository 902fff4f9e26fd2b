// Gathering and pooling on the CPU.
#include "embedding/cpu/cpu.h"
#include "embedding/cpu/sums.h"
#include "embedding/kernels/vectors.h"
#include "runtime/cpu/vector.h"

enum { AHEAD = 12 };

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
            gather_octet(&args, from, to, column);
        }
    }
}

void embedding_cpu_gather(Stream *stream, const GatherArgs *args) {
    (void)stream;
    int count = *args->count;
#pragma omp parallel for if (count > 8 * BLOCK)
    for (int first = 0; first < count; first += 4 * BLOCK) {
        gather_block(*args, first, MIN(first + 4 * BLOCK, count));
    }
}

VECTORISED static void pool_block(PoolArgs args, int first, int end) {
    _Alignas(64) float sum[EMBEDDING_MAX_DIM];
    int last = args.offsets[end], bytes = args.stride * (int)type_size(args.from.type);
    for (int bag = first; bag < end; bag++) {
        memset(sum, 0, (size_t)args.stride * sizeof *sum);
        for (int i = args.offsets[bag]; i < args.offsets[bag + 1]; i++) {
            if (i + AHEAD < last && args.index[i + AHEAD] >= 0) {
                prefetch_bytes(vector_at(args.from, args.index[i + AHEAD]), bytes);
            }
            if (args.index[i] >= 0) {
                add_vector(sum, vector_at(args.from, args.index[i]), args.from.type, 1,
                           args.stride);
            }
        }
        store_vector(vector_at(args.to, bag), args.to.type, sum, bag_scale(&args, bag),
                     args.stride);
    }
}

void embedding_cpu_pool(Stream *stream, const PoolArgs *args) {
    (void)stream;
    int count = args->rows * args->bags;
#pragma omp parallel for schedule(dynamic) if (count > BLOCK)
    for (int first = 0; first < count; first += BLOCK) {
        pool_block(*args, first, MIN(first + BLOCK, count));
    }
}
