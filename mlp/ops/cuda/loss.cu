// The losses on the GPU.
#include "mlp/ops/cuda/cuda.cuh"

enum { HEAD_ROWS = 4 }; // that a warp takes at once, with one load of the weights

template <Type type>
static __global__ void __launch_bounds__(128) head_rows(const __grid_constant__ HeadArgs args) {
    Grid grid = {args.grid.rows, args.grid.width, type};
    int lane = threadIdx.x % 32, first = (blockIdx.x * 4 + threadIdx.x / 32) * HEAD_ROWS;
    await_predecessor();
    float sums[HEAD_ROWS] = {}, own = 0;
    for (int column = 8 * lane; column < grid.width && first < grid.rows; column += 8 * 32) {
        Float8 weights = head_weights(&args, column);
#pragma unroll
        for (int r = 0; r < HEAD_ROWS; r++) {
            Float8 x = cell_load(grid, args.input, min(first + r, grid.rows - 1), column);
            EACH_OF_8(k) {
                sums[r] += x.v[k] * weights.v[k];
            }
        }
    }
#pragma unroll
    for (int r = 0; r < HEAD_ROWS; r++) {
        float sum = warp_sum(sums[r]);
        own = lane == r ? sum : own;
    }
    if (lane < HEAD_ROWS && first + lane < grid.rows) {
        head_finish(&args, first + lane, own);
        own = head_delivers(&args) ? head_derivative(&args, first + lane) : 0;
    }
#pragma unroll
    for (int r = 0; r < HEAD_ROWS; r++) {
        sums[r] = __shfl_sync(~0U, own, r);
    }
    for (int column = 8 * lane; column < grid.width && head_delivers(&args); column += 8 * 32) {
        Float8 weights = head_weights(&args, column);
#pragma unroll
        for (int r = 0; r < HEAD_ROWS; r++) {
            if (first + r < grid.rows) {
                cell_deliver(&args.to, grid, first + r, column,
                             float8_add_scaled(float8_zero(), sums[r], weights));
            }
        }
    }
}

void mlp_cuda_head(Stream *stream, const HeadArgs *args) {
    cuda_chain(stream, args->grid.type == TYPE_F32 ? head_rows<TYPE_F32> : head_rows<TYPE_BF16>,
               MAX(divide_up(args->grid.rows, 4 * HEAD_ROWS), 1), 128, 0, *args);
}

static __global__ void add_up(TotalArgs args) {
    double sum = 0;
    int whole = args.count - args.count % (8 * blockDim.x), i = threadIdx.x;
    for (; i < whole; i += 8 * blockDim.x) {
        Float8 values;
        EACH_OF_8(k) {
            values.v[k] = args.values[i + k * blockDim.x];
        }
        EACH_OF_8(k) {
            sum += values.v[k];
        }
    }
    for (; i < args.count; i += blockDim.x) {
        sum += args.values[i];
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) {
        total_store(&args, sum);
    }
}

void mlp_cuda_total(Stream *stream, const TotalArgs *args) {
    cuda_launch(stream, add_up, 1, 1024, 0, *args);
}

static __device__ SoftmaxPart merge_lanes(SoftmaxPart part) {
    for (int distance = 16; distance > 0; distance /= 2) {
        part = softmax_merge(part, {__shfl_xor_sync(~0U, part.largest, distance),
                                    __shfl_xor_sync(~0U, part.sum, distance), 0,
                                    __shfl_xor_sync(~0U, part.best, distance)});
    }
    return part;
}

// A row belongs to `LANES` threads: one, a warp or the whole block.
template <int LANES> static __device__ SoftmaxPart merge_row(SoftmaxPart part) {
    if constexpr (LANES > 32) {
        __shared__ SoftmaxPart of_warp[LANES / 32];
        part = merge_lanes(part);
        if (threadIdx.x % 32 == 0) {
            of_warp[threadIdx.x / 32] = part;
        }
        __syncthreads();
        part = of_warp[threadIdx.x % 32];
    }
    return LANES > 1 ? merge_lanes(part) : part;
}

template <int LANES>
static __device__ void measure_row(const SoftmaxArgs &args, const float *logits, int row,
                                   int lane) {
    SoftmaxPart part = {NO_LOGIT, 0, 0, 0};
#pragma unroll 2
    for (int column = 8 * lane; column < args.classes; column += 8 * LANES) {
        Float8 o = column_load(logits, column);
        float before = part.largest;
        EACH_OF_8(i) {
            o.v[i] = column + i < args.classes ? o.v[i] : -INFINITY;
            part.best = o.v[i] > part.largest ? args.first_class + column + i : part.best;
            part.largest = fmaxf(part.largest, o.v[i]);
        }
        part.sum *= __expf(before - part.largest);
        EACH_OF_8(i) {
            part.sum += __expf(o.v[i] - part.largest);
        }
    }
    part = merge_row<LANES>(part);
    if (lane == 0) {
        softmax_store_part(&args, row, part);
    }
}

// It goes backwards, since the end of a long row is the part that is still cached.
template <int LANES>
static __device__ void finish_row(const SoftmaxArgs &args, const float *logits, int row, int lane) {
    SoftmaxPart whole = softmax_whole(&args, row);
    int label = softmax_label(&args, row), before = 0;
    float scale = target_scale(&args.targets, row), inverse = 1 / whole.sum;
    for (int column = args.pitch - 8 - 8 * lane; column >= 0; column -= 8 * LANES) {
        Float8 o = column_load(logits, column);
        EACH_OF_8(i) {
            bool inside = column + i < args.classes;
            before += inside && comes_before(o.v[i], column + i, whole.label_logit, label);
            float probability = __expf(o.v[i] - whole.largest) * inverse;
            o.v[i] = inside ? scale * (probability - (column + i == label)) : 0;
        }
        if (args.training) {
            cell_store({args.rows, args.pitch, args.type}, args.gradient, row, column, o);
        }
    }
    if (!args.training && LANES > 1) {
        before = LANES > 32 ? block_sum(before) : warp_sum(before);
    }
    if (lane == 0) {
        args.results[row] = args.training ? scale * softmax_loss(whole) : before;
    }
}

template <int LANES>
static __global__ void __launch_bounds__(MAX(LANES, 128))
    softmax_rows(const __grid_constant__ SoftmaxArgs args) {
    int row = blockIdx.x * (blockDim.x / LANES) + threadIdx.x / LANES, lane = threadIdx.x % LANES;
    if (row >= args.rows) {
        return;
    }
    const float *logits = args.logits + int64_t{row} * args.pitch;
    if (args.measure) {
        measure_row<LANES>(args, logits, row, lane);
    }
    if constexpr (LANES > 32) {
        __syncthreads();
    } else if constexpr (LANES > 1) {
        __syncwarp();
    }
    if (args.finish) {
        finish_row<LANES>(args, logits, row, lane);
    }
}

template <int LANES> static void launch_softmax(Stream *stream, const SoftmaxArgs *args) {
    int threads = MAX(LANES, 128);
    cuda_launch(stream, softmax_rows<LANES>, MAX(divide_up(args->rows, threads / LANES), 1),
                threads, 0, *args);
}

void mlp_cuda_softmax(Stream *stream, const SoftmaxArgs *args) {
    (args->pitch <= 32     ? launch_softmax<1>
     : args->pitch <= 8192 ? launch_softmax<32>
                           : launch_softmax<1024>)(stream, args);
}
