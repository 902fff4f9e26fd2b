// What the GPU's attention kernels share. A block owns a tile of one head's tokens, and meets the
// tokens on the other side of its scores a tile at a time, in order.
#pragma once

#include "mlp/ops/cuda/cuda.cuh"

extern "C" {
#include "mlp/ops/kernels/attention.h"
}

// What a block sums. For the first two it owns queries, and for the last keys and their values.
enum AttentionPass { PASS_OUTPUT, PASS_QUERIES, PASS_KEYS };

// The whole grid's work: zeros in the rows past the last sequence.
static __device__ __forceinline__ void clear_spare_rows(const AttentionArgs &args, void *matrix,
                                                        int pitch) {
    int end = args.sequences ? args.offsets[args.sequences] : 0,
        cells = args.heads * args.width / 8;
    GRID_LOOP(i, int64_t{args.tokens - end} * cells) {
        float8_store(matrix, precision_type(args.precision),
                     (end + i / cells) * pitch + i % cells * 8, float8_zero());
    }
}

void attention_general(Stream *stream, const AttentionArgs *args, AttentionPass pass);
