// Groups a list of keys. A scratch hash table finds each key's first position, and a prefix sum
// over those numbers the keys. Only the repeats are sorted, by their key's first position.
#include "embedding/ops/cuda/cuda.cuh"
#include "embedding/ops/cuda/sort.cuh"

extern "C" {
#include "runtime/device/bincount.h"
}

enum { WARPS = 8, ITEMS = 4, TILE = 32 * WARPS * ITEMS };
enum { FEW_TILES = 2048 }; // whose counts each block adds up itself, which spares a launch

// Until the last kernel, groups.inverse holds each position's entry in the table, and then its
// key's first position. The table is then free, and gets the key's number at each first position.
struct Grouping {
    GroupArgs args;
    Firsts table;
    int32_t *tile_firsts; // how many each tile has
    int32_t *repeat_count;
    uint2 *repeats; // a first position, and a source
    uint2 *owned;   // on several ranks: an owner, and a first position
};

static __device__ void clear_entries(const Grouping *g, int64_t i) {
    reinterpret_cast<int4 *>(g->table.entries)[i] = {-1, -1, -1, -1};
}

static __device__ void enter_key(const Grouping *g, int64_t position) {
    g->args.groups.inverse[position] = firsts_enter(&g->table, position);
}

static __device__ int position_of(int item) {
    return item_position<WARPS, ITEMS>(item);
}

static __device__ __forceinline__ void load_inverse(const GroupArgs &args, int (&values)[ITEMS]) {
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        values[item] = position_of(item) < args.count ? args.groups.inverse[position_of(item)] : 0;
    }
}

static __global__ void count_firsts(const __grid_constant__ Grouping g) {
    await_predecessor();
    int firsts[ITEMS], count = 0;
    load_inverse(g.args, firsts);
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        firsts[item] = firsts_position(&g.table, firsts[item]);
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        if (position_of(item) < g.args.count) {
            g.args.groups.inverse[position_of(item)] = firsts[item];
            count += firsts[item] == position_of(item);
        }
    }
    count = block_sum(count);
    if (threadIdx.x == 0) {
        g.tile_firsts[blockIdx.x] = count;
    }
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        *g.args.groups.counts = {.positions = g.args.count};
    }
}

// One block turns the tiles' counts into the sums of those before.
static __global__ void sum_tile_firsts(const __grid_constant__ Grouping g, int tiles) {
    using Scan = cub::BlockScan<int, 1024, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage scan;
    await_predecessor();
    int sum = 0;
    for (int tile = threadIdx.x; tile < round_up(tiles, 1024); tile += 1024) {
        int earlier, total;
        Scan(scan).ExclusiveSum(tile < tiles ? g.tile_firsts[tile] : 0, earlier, total);
        if (tile < tiles) {
            g.tile_firsts[tile] = sum + earlier;
        }
        sum += total;
        __syncthreads();
    }
}

static __device__ int firsts_before_tile(const Grouping &g) {
    if (gridDim.x > FEW_TILES) {
        return g.tile_firsts[blockIdx.x];
    }
    int sum = 0;
#pragma unroll 8
    for (int tile = threadIdx.x; tile < blockIdx.x; tile += 32 * WARPS) {
        sum += g.tile_firsts[tile];
    }
    return block_sum(sum);
}

static __device__ void give_number(const Grouping &g, int number, int position) {
    begin_run(&g.args, number, position);
    g.table.entries[position] = number;
}

// Numbers the first positions, and lists the others.
static __global__ void split_positions(const __grid_constant__ Grouping g) {
    __shared__ int of_warp[WARPS];
    const GroupArgs &args = g.args;
    await_predecessor();
    int firsts[ITEMS], lane = threadIdx.x % 32, count = 0;
    load_inverse(args, firsts);
    int before = firsts_before_tile(g);
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        count += __popc(__ballot_sync(~0U, firsts[item] == position_of(item)));
    }
    of_warp[threadIdx.x / 32] = count;
    __syncthreads();
    before += warp_sum(lane < threadIdx.x / 32 ? of_warp[lane] : 0);
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        int position = position_of(item);
        bool is_first = firsts[item] == position;
        unsigned lanes = __ballot_sync(~0U, is_first);
        int number = before + __popc(lanes & ((1U << lane) - 1));
        before += __popc(lanes);
        if (position + 1 == args.leading) {
            args.groups.counts->leading = number + is_first;
        }
        if (position + 1 == args.count) {
            args.groups.counts->distinct = number + is_first;
            *g.repeat_count = args.count - (number + is_first);
        }
        if (is_first && args.owners) {
            g.owned[number] = {key_hash(args.keys[position], HASH_OWNER, args.ranks),
                               uint32_t(position)};
        } else if (is_first) {
            give_number(g, number, position);
        } else if (position < args.count && !args.without_runs) {
            g.repeats[position - number] = {
                uint32_t(firsts[item]), uint32_t(args.sources ? args.sources[position] : position)};
        }
    }
}

static __device__ void number_by_owner(const Grouping *g, int64_t number) {
    if (number < g->args.groups.counts->distinct) {
        g->args.owners[number] = g->owned[number].x;
        give_number(*g, number, g->owned[number].y);
    }
}

// How many of the sorted pairs, from the first on and below `end`, have the same key.
static __device__ int run_length(const uint2 *pairs, int end) {
    int length = 1, step = 1;
    for (; length + step <= end && pairs[length + step - 1].x == pairs[0].x; step *= 4) {
        length += step;
    }
    for (step /= 2; step > 0; step /= 2) {
        length += length + step <= end && pairs[length + step - 1].x == pairs[0].x ? step : 0;
    }
    return length;
}

static __global__ void finish_groups(const __grid_constant__ Grouping g) {
    const KeyGroups &groups = g.args.groups;
    await_predecessor();
    int numbers[ITEMS], count = g.args.without_runs ? 0 : *g.repeat_count;
    load_inverse(g.args, numbers);
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        numbers[item] = g.table.entries[numbers[item]];
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        if (position_of(item) < g.args.count) {
            groups.inverse[position_of(item)] = numbers[item];
        }
    }
    GRID_LOOP(i, count) {
        groups.sources[i] = g.repeats[i].y;
        if (i == 0 || g.repeats[i - 1].x != g.repeats[i].x) {
            add_repeats(&groups, g.table.entries[g.repeats[i].x], i,
                        run_length(g.repeats + i, count - i));
        }
    }
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        tell_host(&g.args);
    }
}

// Many threads at once would contend for the hot keys' entries, so a large list enters its start
// first.
static void enter_keys(Stream *stream, const Grouping *g) {
    cuda_each<clear_entries>(stream, g, g->table.size / 4);
    cuda_each<enter_key>(stream, g, g->args.count > 1 << 19 ? 8192 : 0);
    cuda_each<enter_key>(stream, g, g->args.count);
}

void embedding_cuda_group(Stream *stream, const GroupArgs *args) {
    int count = args->count, tiles = MAX(divide_up(count, TILE), 1);
    Grouping g = {.args = *args,
                  .table = firsts_of(args),
                  .tile_firsts = static_cast<int32_t *>(stream->scratch)};
    g.repeats = reinterpret_cast<uint2 *>(args->work + g.table.size);
    g.owned = g.repeats + round_up(count, 64);
    uint2 *spare = g.owned + round_up(count, 64);
    g.repeat_count = reinterpret_cast<int32_t *>(spare + round_up(count, 64));
    if (count == 0) {
        stream_fill(stream, args->groups.counts, 0, sizeof(GroupCounts));
        stream_copy(stream, args->for_host, args->groups.counts,
                    args->for_host ? sizeof(GroupCounts) : 0);
    } else {
        enter_keys(stream, &g);
        cuda_chain(stream, count_firsts, tiles, 32 * WARPS, 0, g);
        if (tiles > FEW_TILES) {
            cuda_chain(stream, sum_tile_firsts, 1, 1024, 0, g, tiles);
        }
        cuda_chain(stream, split_positions, tiles, 32 * WARPS, 0, g);
        if (args->owners) {
            if (args->ranks > 1) {
                sort_pairs(stream, &g.owned, &spare, &args->groups.counts->distinct, count,
                           args->ranks);
            }
            cuda_each<number_by_owner>(stream, &g, count);
        }
        if (!args->without_runs) {
            sort_pairs(stream, &g.repeats, &spare, g.repeat_count, count, count);
        }
        cuda_chain(stream, finish_groups, tiles, 32 * WARPS, 0, g);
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
