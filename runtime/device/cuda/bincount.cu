#include "runtime/device/cuda/cuda.cuh"

extern "C" {
#include "runtime/device/bincount.h"
}

enum { THREADS = 1024, UNROLLED = 4, SHARED_BINS = 40 * 1024, MOST_PASSES = 2 };

static __device__ int64_t value_count(const BincountArgs &args) {
    return args.device_count ? *args.device_count : args.count;
}

// Calls add(bin, n) for this block's values. Where a whole warp holds one value, one lane adds.
template <typename Add> static __device__ void visit(const BincountArgs &args, Add add) {
    int64_t count = value_count(args), tile = THREADS * UNROLLED;
    for (int64_t first = blockIdx.x * tile; first < count; first += gridDim.x * tile) {
        int bins[UNROLLED];
#pragma unroll
        for (int k = 0; k < UNROLLED; k++) {
            int64_t i = first + k * THREADS + threadIdx.x;
            bins[k] = i < count ? bincount_bin(&args, i) : -1;
        }
#pragma unroll
        for (int bin : bins) {
            bool same = __all_sync(~0U, bin == __shfl_sync(~0U, bin, 0));
            if (bin >= 0 && (!same || threadIdx.x % 32 == 0)) {
                add(bin, same ? 32 : 1);
            }
        }
    }
}

// Blocks with the same y count the same `width` bins, in shared memory.
static __global__ void __launch_bounds__(THREADS) count_shared(BincountArgs args, int width) {
    extern __shared__ int32_t counts[];
    for (int bin = threadIdx.x; bin < width; bin += THREADS) {
        counts[bin] = 0;
    }
    __syncthreads();
    int first = blockIdx.y * width;
    visit(args, [&](int bin, int n) {
        if (static_cast<unsigned>(bin - first) < static_cast<unsigned>(width)) {
            atomicAdd(&counts[bin - first], n);
        }
    });
    __syncthreads();
    for (int bin = threadIdx.x; bin < width; bin += THREADS) {
        if (counts[bin]) {
            atomic_add64(&args.counts[first + bin], counts[bin]);
        }
    }
}

static __global__ void __launch_bounds__(THREADS) count_global(BincountArgs args) {
    visit(args, [&](int bin, int n) { atomic_add64(&args.counts[bin], n); });
}

// A thread keeps adding in a register while its values go to the same limb of the same bin.
static __global__ void sum_weights(BincountArgs args) {
    int64_t *limb = nullptr, units = 0;
    GRID_LOOP(i, value_count(args)) {
        int bin = bincount_bin(&args, i);
        if (bin >= 0) {
            int64_t *target = &args.sums[bin].limbs[exact_limb(args.weights[i])];
            if (limb && target != limb) {
                atomic_add64(limb, units);
                units = 0;
            }
            limb = target;
            units += exact_units(args.weights[i]);
        }
    }
    if (limb) {
        atomic_add64(limb, units);
    }
}

void bincount_cuda(Stream *stream, const BincountArgs *args) {
    if (args->weights) {
        stream_fill(stream, args->sums, 0, args->bins * sizeof(ExactSum));
        cuda_launch(stream, sum_weights, cuda_blocks(stream, args->count, 256, 4), 256, 0, *args);
        return;
    }
    stream_fill(stream, args->counts, 0, args->bins * sizeof(int64_t));
    const DeviceInfo &info = stream->device->info;
    int room = info.capability == 90 && info.compiled_capability == 90 ? SHARED_BINS : 12 * 1024;
    int passes = static_cast<int>(divide_up(args->bins, room));
    int blocks = cuda_blocks(stream, args->count, THREADS * UNROLLED, 2);
    if (passes > MOST_PASSES || args->count < 8 * int64_t{args->bins}) {
        cuda_launch(stream, count_global, blocks, THREADS, 0, *args);
        return;
    }
    int width = static_cast<int>(divide_up(args->bins, passes));
    if (width > 16 * 1024) { // one block fills a multiprocessor
        blocks = MIN(blocks, MAX(stream->device->info.processors / passes, 1));
    }
    cuda_launch(stream, count_shared, dim3(blocks, passes), THREADS, width * sizeof(int32_t), *args,
                width);
}
