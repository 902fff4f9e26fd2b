// Groups a list of keys: a scratch hash table finds each key's first position, a stable sort by
// owner and first position brings equal keys together, and a scan numbers them.
#include "embedding/ops/cuda/cuda.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

extern "C" {
#include "runtime/device/bincount.h"
}

struct Grouping {
    GroupArgs args;
    Firsts table;
    uint32_t *order;    // owner x count + first position; before that, the place in the table
    int32_t *positions; // beside `order`
    int32_t *numbers;   // of each sorted position's key, from 1
    int32_t *firsts;    // of each run
};

static __device__ void enter_key(const Grouping *g, int64_t position) {
    g->order[position] = firsts_enter(&g->table, position);
}

static __device__ void make_order(const Grouping *g, int64_t position) {
    const GroupArgs &args = g->args;
    uint32_t owner = args.ranks > 1 ? key_hash(args.keys[position], HASH_OWNER, args.ranks) : 0;
    g->order[position] = owner * args.count + firsts_position(&g->table, g->order[position]);
    g->positions[position] = position;
    if (position == 0) {
        *args.groups.counts = GroupCounts{.positions = args.count};
    }
}

struct StartsRun {
    const uint32_t *order;

    __host__ __device__ int32_t operator()(int i) const {
        return i == 0 || order[i] != order[i - 1];
    }
};

static __device__ void spread_numbers(const Grouping *g, int64_t i) {
    const GroupArgs &args = g->args;
    int32_t key = g->numbers[i] - 1, position = g->positions[i];
    args.groups.inverse[position] = key;
    args.groups.sources[i] = args.sources ? args.sources[position] : position;
    if (StartsRun{.order = g->order}(i)) {
        g->firsts[key] = i;
        if (args.owners) {
            args.owners[key] = g->order[i] / args.count;
        }
    }
    bool last = i + 1 == args.count;
    if (last) {
        args.groups.counts->distinct = key + 1;
    }
    uint32_t leading = args.leading;
    if (g->order[i] < leading && (last || g->order[i + 1] >= leading)) {
        args.groups.counts->leading = key + 1;
    }
}

static __global__ void finish_runs(const __grid_constant__ Grouping g) {
    int distinct = g.args.groups.counts->distinct;
    GRID_LOOP(key, distinct) {
        int first = g.firsts[key], end = key + 1 < distinct ? g.firsts[key + 1] : g.args.count;
        finish_run(&g.args.groups, key, g.args.keys[g.positions[first]],
                   KeyRun{.first = first, .length = end - first});
    }
}

static void sort_and_number(Stream *stream, Grouping *g) {
    int count = g->args.count;
    int64_t pitch = round_up(count, 64), orders = int64_t{count} * g->args.ranks;
    REQUIRE(orders <= UINT32_MAX);
    cub::DoubleBuffer<uint32_t> order(g->order, g->order + 2 * pitch);
    cub::DoubleBuffer<int32_t> positions(g->positions, g->positions + 2 * pitch);
    size_t room = stream->device->info.scratch_bytes;
    CUDA_CHECK(cub::DeviceRadixSort::SortPairs(stream->scratch, room, order, positions, count, 0,
                                               64 - __builtin_clzll(orders), cuda_stream(stream)));
    g->order = order.Current();
    g->positions = positions.Current();
    g->numbers = reinterpret_cast<int32_t *>(order.Alternate());
    g->firsts = positions.Alternate();
    auto starts = thrust::make_transform_iterator(thrust::counting_iterator<int>(0),
                                                  StartsRun{.order = g->order});
    CUDA_CHECK(cub::DeviceScan::InclusiveSum(stream->scratch, room, starts, g->numbers, count,
                                             cuda_stream(stream)));
}

void embedding_cuda_group(Stream *stream, const GroupArgs *args) {
    Grouping g = {.args = *args, .table = firsts_of(args)};
    g.order = reinterpret_cast<uint32_t *>(args->work + g.table.size);
    g.positions = args->work + g.table.size + round_up(args->count, 64);
    if (args->count == 0) {
        stream_fill(stream, args->groups.counts, 0, sizeof(GroupCounts));
    } else {
        stream_fill(stream, g.table.entries, 0xff, g.table.size * sizeof(int32_t));
        cuda_each<enter_key>(stream, &g, args->count);
        cuda_each<make_order>(stream, &g, args->count);
        sort_and_number(stream, &g);
        cuda_each<spread_numbers>(stream, &g, args->count);
        cuda_launch(stream, finish_runs, cuda_blocks(stream, args->count, 256), 256, 0, g);
    }
    if (args->owners) {
        BincountArgs peers = {.values = args->owners,
                              .narrow = true,
                              .count = args->count,
                              .device_count = &args->groups.counts->distinct,
                              .bins = args->ranks,
                              .counts = args->peer_counts};
        bincount_cuda(stream, &peers);
    }
}
