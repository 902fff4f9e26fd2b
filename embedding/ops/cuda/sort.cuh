// A stable radix sort of pairs by their first half. CUB's needs their count on the host, twice the
// launches, and fills, which in a graph wait behind all other streams' work.
#pragma once

#include "runtime/device/cuda/cuda.cuh"

#include <cub/block/block_scan.cuh>

enum {
    SORT_WARPS = 16,
    SORT_THREADS = 32 * SORT_WARPS,
    SORT_ITEMS = 8,
    SORT_TILE = SORT_THREADS * SORT_ITEMS,
    SORT_MOST_BITS = 9,
    SORT_FEW_TILES = 48, // whose counts each block adds up itself, which spares a launch
    SORT_RUNS = SORT_THREADS / 8
};

// Where a thread's item lies in the list. A warp's items follow one another.
template <int WARPS, int ITEMS> static __device__ int item_position(int item) {
    return ((blockIdx.x * WARPS + threadIdx.x / 32) * ITEMS + item) * 32 + threadIdx.x % 32;
}

struct DigitPass {
    const uint2 *from;
    uint2 *to;
    const int32_t *device_count;
    int shift, bits;
    // [tiles + 1][digits]: each tile's pairs of a digit, and then those of the tiles before it
    uint32_t *counts;

    __device__ int count() const {
        return *device_count;
    }
    __device__ int tiles() const {
        return (count() + SORT_TILE - 1) / SORT_TILE;
    }
    __device__ int digits() const {
        return 1 << bits;
    }
    __device__ uint32_t digit(uint2 pair) const {
        return pair.x >> shift & (digits() - 1);
    }
    __device__ int position(int item) const {
        return item_position<SORT_WARPS, SORT_ITEMS>(item);
    }
    __device__ __forceinline__ void load(uint2 (&pairs)[SORT_ITEMS], int count) const {
#pragma unroll
        for (int item = 0; item < SORT_ITEMS; item++) {
            pairs[item] = from[min(position(item), count - 1)];
        }
    }
};

static __global__ void __launch_bounds__(SORT_THREADS) count_digits(const DigitPass pass) {
    __shared__ uint32_t of_tile[SORT_THREADS];
    of_tile[threadIdx.x] = 0;
    await_predecessor();
    int count = pass.count();
    if (blockIdx.x * SORT_TILE >= count) {
        return;
    }
    uint2 pairs[SORT_ITEMS];
    pass.load(pairs, count);
    __syncthreads();
#pragma unroll
    for (int item = 0; item < SORT_ITEMS; item++) {
        if (pass.position(item) < count) {
            atomicAdd(&of_tile[pass.digit(pairs[item])], 1);
        }
    }
    __syncthreads();
    if (threadIdx.x < pass.digits()) {
        pass.counts[blockIdx.x * pass.digits() + threadIdx.x] = of_tile[threadIdx.x];
    }
}

// A block takes eight digits, and each of its rows of threads a run of tiles.
static __global__ void __launch_bounds__(SORT_THREADS) sum_earlier_tiles(const DigitPass pass) {
    __shared__ uint32_t of_run[SORT_RUNS][8];
    await_predecessor();
    int tiles = pass.tiles(), run = threadIdx.x / 8, length = (tiles + SORT_RUNS - 1) / SORT_RUNS,
        first = run * length, end = min(first + length, tiles);
    uint32_t *counts = pass.counts + blockIdx.x * 8 + threadIdx.x % 8, sum = 0;
#pragma unroll 4
    for (int tile = first; tile < end; tile++) {
        sum += counts[tile * pass.digits()];
    }
    of_run[run][threadIdx.x % 8] = sum;
    __syncthreads();
    sum = 0;
    for (int earlier = 0; earlier < run; earlier++) {
        sum += of_run[earlier][threadIdx.x % 8];
    }
#pragma unroll 4
    for (int tile = first; tile < end; tile++) {
        uint32_t own = counts[tile * pass.digits()];
        counts[tile * pass.digits()] = sum;
        sum += own;
    }
    if (run == SORT_RUNS - 1) {
        counts[tiles * pass.digits()] = sum;
    }
}

// The lanes whose digit is this one's.
static __device__ __forceinline__ unsigned lanes_alike(uint32_t digit, int bits) {
    unsigned alike = ~0U;
#pragma unroll
    for (int bit = 0; bit < SORT_MOST_BITS; bit++) {
        if (bit < bits) {
            unsigned set = __ballot_sync(~0U, digit >> bit & 1);
            alike &= digit >> bit & 1 ? set : ~set;
        }
    }
    return alike;
}

// Sorts a tile in shared memory, from where each digit's pairs go out side by side. Pairs past the
// end count as the largest digit, and so stay last. A single tile needs no counts.
static __global__ void __launch_bounds__(SORT_THREADS, 2) place_pairs(const DigitPass pass) {
    using Scan = cub::BlockScan<uint64_t, SORT_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage scan;
    __shared__ uint32_t moves[SORT_THREADS]; // by digit: from its place in the tile to the result
    __shared__ union {
        uint16_t of_warp[SORT_WARPS][SORT_THREADS]; // its pairs of each digit, and then their start
        uint2 sorted[SORT_TILE];
    } tile;
    int lane = threadIdx.x % 32, own = threadIdx.x, digits = pass.digits();
    uint16_t *of_warp = tile.of_warp[threadIdx.x / 32];
    for (int digit = lane; digit < digits; digit += 32) {
        of_warp[digit] = 0;
    }
    __syncwarp();
    await_predecessor();
    int count = pass.count();
    if (blockIdx.x * SORT_TILE >= count) {
        return;
    }
    uint2 pairs[SORT_ITEMS];
    pass.load(pairs, count);
    bool counted = own < digits && gridDim.x > 1;
    uint32_t total = 0, earlier = 0;
    if (counted && gridDim.x > SORT_FEW_TILES) {
        total = pass.counts[pass.tiles() * digits + own];
        earlier = pass.counts[blockIdx.x * digits + own];
    } else if (counted) {
#pragma unroll 8
        for (int other = 0, tiles = pass.tiles(); other < tiles; other++) {
            uint32_t of_other = pass.counts[other * digits + own];
            total += of_other;
            earlier += other < blockIdx.x ? of_other : 0;
        }
    }
    uint32_t places[SORT_ITEMS];
#pragma unroll
    for (int item = 0; item < SORT_ITEMS; item++) {
        pairs[item].x |= pass.position(item) < count ? 0 : ~0U;
        uint32_t digit = pass.digit(pairs[item]);
        unsigned alike = lanes_alike(digit, pass.bits);
        places[item] = of_warp[digit] + __popc(alike & ((1U << lane) - 1));
        __syncwarp();
        if (alike >> lane == 1) {
            of_warp[digit] = places[item] + 1;
        }
        __syncwarp();
    }
    __syncthreads();
    uint32_t in_tile = 0;
    for (int warp = 0; own < digits && warp < SORT_WARPS; warp++) {
        in_tile += tile.of_warp[warp][own];
    }
    uint64_t starts; // in the result, and in the tile
    Scan(scan).ExclusiveSum(uint64_t{total} << 32 | in_tile, starts);
    uint32_t start = starts;
    moves[own] = counted ? (starts >> 32) + earlier - start : 0;
    for (int warp = 0; own < digits && warp < SORT_WARPS; warp++) {
        uint32_t of_this = tile.of_warp[warp][own];
        tile.of_warp[warp][own] = start;
        start += of_this;
    }
    __syncthreads();
#pragma unroll
    for (int item = 0; item < SORT_ITEMS; item++) {
        places[item] += of_warp[pass.digit(pairs[item])];
    }
    __syncthreads();
#pragma unroll
    for (int item = 0; item < SORT_ITEMS; item++) {
        tile.sorted[places[item]] = pairs[item];
    }
    __syncthreads();
    for (int i = own; i < min(SORT_TILE, count - int(blockIdx.x) * SORT_TILE); i += SORT_THREADS) {
        pass.to[i + moves[pass.digit(tile.sorted[i])]] = tile.sorted[i];
    }
}

// Sorts *count pairs, at most `most_pairs`, whose first halves are below `end`. It swaps the two
// arrays so that the result is in *pairs.
static void sort_pairs(Stream *stream, uint2 **pairs, uint2 **spare, const int32_t *count,
                       int most_pairs, uint32_t end) {
    int tiles = divide_up(most_pairs, SORT_TILE), bits = 32 - __builtin_clz((end - 1) | 1),
        most = SORT_MOST_BITS;
    while ((tiles + 1) * sizeof(uint32_t) << most > stream->device->info.scratch_bytes) {
        most--;
    }
    int each = MAX(divide_up(bits, divide_up(bits, most)), 3);
    for (int shift = 0; shift < bits; shift += each, std::swap(*pairs, *spare)) {
        DigitPass pass = {*pairs, *spare, count,
                          shift,  each,   static_cast<uint32_t *>(stream->scratch)};
        if (tiles > 1) {
            cuda_chain(stream, count_digits, tiles, SORT_THREADS, 0, pass);
        }
        if (tiles > SORT_FEW_TILES) {
            cuda_chain(stream, sum_earlier_tiles, (1 << each) / 8, SORT_THREADS, 0, pass);
        }
        cuda_chain(stream, place_pairs, tiles, SORT_THREADS, 0, pass);
    }
}
