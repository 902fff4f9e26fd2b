// The GPU's table of ops, and those that are plain loops over items.
#include "embedding/ops/cuda/cuda.cuh"

extern "C" {
#include "embedding/ops/kernels/cache.h"
#include "embedding/ops/kernels/eviction.h"
#include "embedding/ops/kernels/int8.h"
}

enum { BLOCK_BAGS = 32, UNSEEN_SLICES = 2048 };

#define ITEM_OP(name, Args, count, threaded)                       \
    void embedding_cuda_##name(Stream *stream, const Args *args) { \
        cuda_each<name##_item>(stream, args, count);               \
    }
EMBEDDING_ITEM_OPS(ITEM_OP)

// A block's threads share its bags' ids evenly, however long each bag is.
static __global__ void make_bag_keys(const __grid_constant__ MakeKeysArgs args) {
    __shared__ int offsets[BLOCK_BAGS + 1];
    int first = blockIdx.x * BLOCK_BAGS, bags = args.ids.samples * args.bags;
    if (threadIdx.x <= BLOCK_BAGS) {
        offsets[threadIdx.x] = args.ids.bag_offsets[min(first + int(threadIdx.x), bags)];
    }
    __syncthreads();
    for (int i = offsets[0] + threadIdx.x; i < offsets[BLOCK_BAGS]; i += blockDim.x) {
        int bag = 0;
#pragma unroll
        for (int step = BLOCK_BAGS / 2; step > 0; step /= 2) {
            bag += offsets[bag + step] <= i ? step : 0;
        }
        make_bag_key(&args, first + bag, i);
    }
    if (threadIdx.x < BLOCK_BAGS && first + threadIdx.x < bags) {
        make_bag_scale(&args, first + threadIdx.x);
    }
}

void embedding_cuda_make_keys(Stream *stream, const MakeKeysArgs *args) {
    cuda_each<make_single_key>(stream, args, int64_t{args->ids.samples} * args->singles);
    if (int bags = args->ids.samples * args->bags) {
        cuda_launch(stream, make_bag_keys, divide_up(bags, BLOCK_BAGS), 128, 0, *args);
    }
}

void embedding_cuda_lookup(Stream *stream, const LookupArgs *args) {
    cuda_each<lookup_item>(stream, args, args->list.most);
}

void embedding_cuda_assign(Stream *stream, const AssignArgs *args) {
    cuda_each<touch_item>(stream, args, args->list.most);
    cuda_each<claim_item>(stream, args, args->list.most);
}

static __device__ void move_item(const MoveRowsArgs *args, int64_t i) {
    int pieces = args->cache.pitch / 16;
    move_piece(args, i / pieces, i % pieces);
}

void embedding_cuda_move_rows(Stream *stream, const MoveRowsArgs *args) {
    cuda_each<move_item>(stream, args, int64_t{args->count} * (args->cache.pitch / 16));
}

// New rows are few, so each lane asks about one key, and the warp then fills the rows together.
static __global__ void init_new_rows(const __grid_constant__ InitRowsArgs args) {
    int pieces = args.format.shape.stride / 8, lane = threadIdx.x % 32;
    GRID_LOOP(i, round_up(args.list.most, 32)) {
        unsigned new_lanes = __ballot_sync(~0U, i < args.list.most && row_begins(&args, i));
        for (int piece = lane; piece < __popc(new_lanes) * pieces; piece += 32) {
            init_row_float8(&args, i - lane + __fns(new_lanes, 0, piece / pieces + 1),
                            piece % pieces * 8);
        }
    }
}

void embedding_cuda_init_rows(Stream *stream, const InitRowsArgs *args) {
    cuda_launch(stream, init_new_rows, cuda_blocks(stream, args->list.most, 128, 32), 128, 0,
                *args);
}

// Neighbouring blocks take the same rows, each for one table, and so share them in the L2 cache.
static __global__ void bin_uses(const __grid_constant__ BinUsesArgs args) {
    int place = blockIdx.x % args.count, part = blockIdx.x / args.count,
        parts = gridDim.x / args.count;
    UseBins of = args.tables[place];
    __shared__ int counts[BIN_COUNT];
    for (int bin = threadIdx.x; bin < BIN_COUNT; bin += blockDim.x) {
        counts[bin] = 0;
    }
    __syncthreads();
    for (int row = args.first + part * blockDim.x + threadIdx.x; row < args.end;
         row += parts * blockDim.x) {
        int bin = args.uses.keys[row].table == of.table ? use_bin(&args, of, row) : -1;
        if (bin >= 0) {
            atomicAdd(&counts[bin], 1);
        }
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < BIN_COUNT; bin += blockDim.x) {
        if (counts[bin]) {
            atomicAdd(&args.counts[place * BIN_COUNT + bin], counts[bin]);
        }
    }
}

void embedding_cuda_bin_uses(Stream *stream, const BinUsesArgs *args) {
    int parts = cuda_blocks(stream, args->end - args->first, 8192, 4);
    cuda_launch(stream, bin_uses, parts * args->count, 512, 0, *args);
}

static __device__ void count_unseen_item(const CountUnseenArgs *args, int64_t i) {
    int columns = args->singles + args->bags;
    count_unseen_slice(args, i % columns, i / columns, UNSEEN_SLICES);
}

void embedding_cuda_count_unseen(Stream *stream, const CountUnseenArgs *args) {
    int64_t slices = MIN(args->ids.samples, UNSEEN_SLICES);
    cuda_each<count_unseen_item>(stream, args, slices * (args->singles + args->bags));
}

#define CUDA_ENTRY(name, Args) embedding_cuda_##name,
const EmbeddingOps embedding_cuda_ops = {EMBEDDING_OPS(CUDA_ENTRY)};
