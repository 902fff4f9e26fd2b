// What the GPU's attention kernels share. A block owns a tile of one head's tokens, and meets the
// tokens on the other side of its scores a tile at a time, in order.
#pragma once

#include "mlp/ops/cuda/cuda.cuh"

extern "C" {
#include "mlp/ops/kernels/attention.h"
}

// What a block sums. It owns keys and their values in PASS_KEYS, and queries in the others.
// PASS_KEYS clears the sums of the biases' gradients, and PASS_QUERIES adds to them.
enum AttentionPass { PASS_OUTPUT, PASS_KEYS, PASS_QUERIES };

struct HeadMatrix {
    const void *values;
    int pitch;
};

// The scores are own[0] other[0]^T, and A's gradient is own[1] other[1]^T. Only PASS_KEYS has a
// second result.
struct PassMatrices {
    HeadMatrix own[2], other[2], results[2];
};

template <AttentionPass PASS>
static __device__ __forceinline__ PassMatrices matrices_of(const AttentionArgs &args) {
    int columns = args.heads * args.width;
    HeadMatrix q = {args.q, args.pitch}, k = {args.k, args.pitch}, v = {args.v, args.pitch};
    HeadMatrix gradient = {args.gradient, columns};
    if (PASS == PASS_KEYS) {
        return {
            {k, v}, {q, gradient}, {{args.k_gradient, args.pitch}, {args.v_gradient, args.pitch}}};
    }
    return {{q, gradient},
            {k, v},
            {PASS == PASS_OUTPUT ? HeadMatrix{args.output, columns}
                                 : HeadMatrix{args.q_gradient, args.pitch}}};
}

// The whole grid's work: zeros in the results' rows past the last sequence, and in the workspace.
template <AttentionPass PASS>
static __device__ __forceinline__ void clear_for_pass(const AttentionArgs &args) {
    int end = args.sequences ? args.offsets[args.sequences] : 0,
        cells = args.heads * args.width / 8;
    GRID_LOOP(i, int64_t{args.tokens - end} * cells) {
#pragma unroll
        for (int which = 0; which < (PASS == PASS_KEYS ? 2 : 1); which++) {
            HeadMatrix to = matrices_of<PASS>(args).results[which];
            float8_store(const_cast<void *>(to.values), precision_type(args.precision),
                         (end + i / cells) * to.pitch + i % cells * 8, float8_zero());
        }
    }
    if (PASS == PASS_KEYS && has_bias(&args)) {
        GRID_LOOP(i, bias_sum_count(&args) * EXACT_LIMBS) {
            static_cast<int64_t *>(args.workspace)[i] = 0;
        }
    }
}

// A block's work. It has none unless `own` is below `count`.
struct HeadTile {
    int first, count; // the sequence's tokens
    int column;       // the head's first
    int own;          // the block's first token, counted from the sequence's

    __device__ size_t index(HeadMatrix matrix, int token) const {
        return size_t(first + token) * matrix.pitch + column;
    }
};

// Only the device knows the lengths, so every head of every sequence has blocks for the greatest.
// They go in bundles of heads that fit the L2 cache, and within a bundle the longest go first.
struct TileGrid {
    int rows, tiles, heads, bundle;

    TileGrid(const AttentionArgs *args, int tile_rows)
        : rows(tile_rows), tiles(divide_up(MAX(1, MIN(args->length, args->tokens)), rows)),
          heads(args->sequences * args->heads), bundle(MAX(1, (1 << 15) / (tiles * rows))) {
    }

    int blocks() const {
        return MAX(1, heads * tiles);
    }

    template <AttentionPass PASS> __device__ HeadTile find(const AttentionArgs &args) const {
        if (heads == 0) {
            return {};
        }
        int start = blockIdx.x / (bundle * tiles) * bundle, size = min(bundle, heads - start);
        int place = blockIdx.x - start * tiles, head = start + place % size, turn = place / size;
        const int32_t *offsets = args.offsets + head / args.heads;
        return {offsets[0], offsets[1] - offsets[0], head % args.heads * args.width,
                rows * (PASS == PASS_KEYS ? turn : tiles - 1 - turn)};
    }
};

// A thread's sum for the time bias's gradient. Neighbouring keys mostly share a bucket, and it
// hands the sum over only when that changes.
struct TimeRun {
    int bucket = 0;
    float sum = 0;

    __device__ void finish(const AttentionArgs &args) const {
        bias_sum_add(&args, args.length + bucket, sum);
    }

    __device__ void add(const AttentionArgs &args, int its_bucket, float term) {
        if (its_bucket != bucket) {
            finish(args);
            *this = {its_bucket, 0};
        }
        sum += term;
    }
};

void attention_general(Stream *stream, const AttentionArgs *args, AttentionPass pass);

// It returns false if this GPU, type or width needs the general path.
bool attention_on_tensor_cores(Stream *stream, const AttentionArgs *args, AttentionPass pass);
