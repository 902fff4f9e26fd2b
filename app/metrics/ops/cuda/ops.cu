#include "runtime/device/cuda/cuda.cuh"

#include <cub/device/device_radix_sort.cuh>

extern "C" {
#include "app/metrics/ops/kernels.h"
}

enum { THREADS = 256, TILE = 4096 };

static __global__ void sum_binary_rows(const __grid_constant__ SumBinaryArgs args) {
    __shared__ MetricSums own;
    auto words = reinterpret_cast<int64_t *>(&own);
    for (int word = threadIdx.x; word < SUMS_WORDS; word += THREADS) {
        words[word] = 0;
    }
    __syncthreads();
    GRID_LOOP(row, args.count) {
        sum_binary_row(&args, &own, row);
    }
    __syncthreads();
    for (int word = threadIdx.x; word < SUMS_WORDS; word += THREADS) {
        if (words[word]) {
            atomic_add64(reinterpret_cast<int64_t *>(args.sums) + word, words[word]);
        }
    }
}

static void sum_binary(Stream *stream, const SumBinaryArgs *args) {
    cuda_launch(stream, sum_binary_rows, cuda_blocks(stream, args->count, THREADS, 2), THREADS, 0,
                *args);
}

// A block gathers a tile's keys in shared memory, so that it needs one global atomic.
static __global__ void __launch_bounds__(THREADS) select_tiles(SelectClassArgs args) {
    __shared__ uint32_t keys[TILE];
    __shared__ int found, place;
    for (int64_t first = int64_t{blockIdx.x} * TILE; first < args.rows.count;
         first += int64_t{gridDim.x} * TILE) {
        if (threadIdx.x == 0) {
            found = 0;
        }
        __syncthreads();
        int64_t end = MIN(first + TILE, args.rows.count);
        for (int64_t i = first + threadIdx.x; i < end; i += THREADS) {
            uint32_t key = args.rows.keys[i];
            if (args.rows.classes[i] == args.class_index) {
                keys[atomicAdd(&found, 1)] = key;
            }
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            place = atomicAdd(args.found, found);
        }
        __syncthreads();
        for (int i = threadIdx.x; i < found; i += THREADS) {
            args.keys[place + i] = keys[i];
        }
        __syncthreads();
    }
}

static void select_class(Stream *stream, const SelectClassArgs *args) {
    stream_fill(stream, args->found, 0, sizeof *args->found);
    cuda_launch(stream, select_tiles, cuda_blocks(stream, args->rows.count, TILE), THREADS, 0,
                *args);
}

static void sort_keys(Stream *stream, const SortKeysArgs *args) {
    cub::DoubleBuffer<uint32_t> keys(args->keys, args->spare);
    cudaStream_t queue = cuda_stream(stream);
    size_t bytes = 0;
    CUDA_CHECK(cub::DeviceRadixSort::SortKeys(nullptr, bytes, keys, args->count, 0, 32, queue));
    bool fits = stream->scratch && bytes <= stream->device->info.scratch_bytes;
    void *scratch = stream->scratch;
    if (!fits) {
        CUDA_CHECK(cudaMallocAsync(&scratch, bytes, queue));
    }
    CUDA_CHECK(cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, args->count, 0, 32, queue));
    if (!fits) {
        CUDA_CHECK(cudaFreeAsync(scratch, queue));
    }
    if (keys.Current() != args->keys) {
        stream_copy(stream, args->keys, keys.Current(), args->count * sizeof(uint32_t));
    }
}

static void index_keys(Stream *stream, const SortedIndex *index) {
    cuda_each<index_keys_item>(stream, index, int64_t{index->count} + 1);
}

// A thread keeps counting in a register while its rows go to one tally, as constant scores do.
static __global__ void __launch_bounds__(THREADS)
    tally_rows(const __grid_constant__ TallyArgs args) {
    Buckets buckets = index_buckets(&args.index);
    uint32_t held = 0, run = 0;
    GRID_LOOP(i, args.rows.count) {
        uint32_t key = args.rows.keys[i];
        if (args.rows.classes[i] == args.class_index) {
            uint32_t place = tally_of(&args.index, bucket_of(buckets, key), key);
            if (run > 0 && place != held) {
                atomicAdd(&args.tallies[held], run);
                run = 0;
            }
            held = place;
            run++;
        }
    }
    if (run > 0) {
        atomicAdd(&args.tallies[held], run);
    }
}

static void tally(Stream *stream, const TallyArgs *args) {
    cuda_launch(stream, tally_rows, cuda_blocks(stream, args->rows.count, THREADS), THREADS, 0,
                *args);
}

const MetricsOps metrics_cuda_ops = {METRICS_OPS(OP_ENTRY)};
