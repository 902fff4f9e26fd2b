// The GPU's table of ops, and those that sweep a matrix.
#include "mlp/ops/cuda/cuda.cuh"

enum { SWEEP_THREADS = 256 };

// A thread keeps to eight columns, and sums `ARRAYS` of their Terms over its rows. The block's
// sums go to partials[blockIdx.y].
template <auto cell, int ARRAYS, typename Args>
static __global__ void __launch_bounds__(SWEEP_THREADS)
    sweep_rows(const __grid_constant__ Args args, float *partials) {
    int width = args.grid.width, column = 8 * (blockIdx.x * blockDim.x + threadIdx.x);
    Terms sum = no_terms();
    for (int row = blockIdx.y * blockDim.y + threadIdx.y; column < width && row < args.grid.rows;
         row += gridDim.y * blockDim.y) {
        Terms terms = cell(&args, row, column);
        sum = terms_of(float8_add_scaled(sum.first, 1, terms.first),
                       float8_add_scaled(sum.second, 1, terms.second));
    }
    if constexpr (ARRAYS > 0) {
        __shared__ __align__(16) float shared[ARRAYS][8 * SWEEP_THREADS];
        int thread = threadIdx.y * blockDim.x + threadIdx.x, span = 8 * blockDim.x;
#pragma unroll
        for (int which = 0; which < ARRAYS; which++) {
            float8_store(shared[which], TYPE_F32, 8 * thread, which ? sum.second : sum.first);
        }
        __syncthreads();
        int own = blockIdx.x * span + thread;
        for (int which = 0; partials && which < ARRAYS && thread < span && own < width; which++) {
            float total = 0;
            for (int y = 0; y < blockDim.y; y++) {
                total += shared[which][y * span + thread];
            }
            partials[(blockIdx.y * ARRAYS + which) * int64_t{width} + own] = total;
        }
    }
}

static __global__ void add_partials(const float *partials, int parts, int arrays, int width,
                                    ColumnSums sums) {
    __shared__ double shared[2][32][8];
    int column = 8 * blockIdx.x + threadIdx.x;
    for (int which = 0; which < 2; which++) {
        double sum = 0;
#pragma unroll 8
        for (int part = threadIdx.y; which < arrays && part < parts; part += 32) {
            sum += partials[(part * arrays + which) * int64_t{width} + column];
        }
        shared[which][threadIdx.y][threadIdx.x] = sum;
    }
    __syncthreads();
    if (threadIdx.y == 0) {
        double first = 0, second = 0;
        for (int y = 0; y < 32; y++) {
            first += shared[0][y][threadIdx.x];
            second += shared[1][y][threadIdx.x];
        }
        sums_store(&sums, width, column, first, second);
    }
}

void mlp_cuda_finish_sums(Stream *stream, const float *partials, int parts, int arrays, int width,
                          const ColumnSums *sums) {
    cuda_launch(stream, add_partials, width / 8, dim3(8, 32), 0, partials, parts, arrays, width,
                *sums);
}

template <auto cell, int ARRAYS, typename Args>
static void sweep(Stream *stream, const Args *args) {
    int groups = args->grid.width / 8, across = 1;
    while (across < 32 && across < groups) {
        across *= 2;
    }
    dim3 threads(across, SWEEP_THREADS / across), blocks(divide_up(groups, across));
    int64_t most = stream->device->info.processors * (ARRAYS ? 4 : 16) / blocks.x;
    blocks.y = MAX(1, MIN(most, divide_up(args->grid.rows, threads.y * (ARRAYS ? 2 : 1))));
    auto partials =
        static_cast<float *>(ARRAYS && sums_wanted(&args->sums) ? stream->scratch : nullptr);
    cuda_launch(stream, sweep_rows<cell, ARRAYS, Args>, blocks, threads, 0, *args, partials);
    if (partials) {
        mlp_cuda_finish_sums(stream, partials, blocks.y, ARRAYS, args->grid.width, &args->sums);
    }
}

static constexpr auto relu_backward = sweep<relu_backward_cell, 1, ReluBackwardArgs>;
static constexpr auto sum_columns = sweep<sum_columns_cell, 1, SumColumnsArgs>;
static constexpr auto convert = sweep<convert_cell, 0, ConvertArgs>;
static constexpr auto activate = sweep<activate_cell, 0, ActivateArgs>;
static constexpr auto moments = sweep<moments_cell, 2, MomentsArgs>;
static constexpr auto norm_backward = sweep<norm_backward_cell, 0, NormBackwardArgs>;
static constexpr auto gradient_moments = sweep<gradient_moments_cell, 2, MomentsArgs>;
static constexpr auto add = sweep<add_cell, 0, MultiplyAddArgs>;
static constexpr auto multiply_add = sweep<multiply_add_cell, 0, MultiplyAddArgs>;
static constexpr auto cross_backward = sweep<cross_backward_cell, 1, CrossBackwardArgs>;
static constexpr auto head_backward = sweep<head_backward_cell, 2, HeadArgs>;

static void matmul(Stream *stream, const MatmulArgs *args) {
    const Epilogue &epilogue = args->epilogue;
    if (!epilogue.mask.output) {
        mlp_cuda_matmul(stream, args);
    } else if (!mlp_cuda_masked_matmul_on_hopper(stream, args)) {
        mlp_cuda_matmul(stream, args);
        relu_backward(stream, &epilogue.mask);
    }
    if (epilogue.then.output) {
        multiply_add(stream, &epilogue.then);
    }
}

static void normalize(Stream *stream, const NormalizeArgs *args) {
    cuda_each<normalize_item>(stream, args, args->width);
}

static __device__ void cat_forward_item(const InteractArgs *args, int64_t i) {
    int groups = args->grid.width / 8;
    cat_forward_cell(args, i / groups, i % groups * 8);
}

static void cat_forward(Stream *stream, const InteractArgs *args) {
    cuda_each<cat_forward_item>(stream, args, int64_t{args->grid.rows} * (args->grid.width / 8));
}

static __device__ void cat_backward_item(const InteractArgs *args, int64_t i) {
    cat_backward_piece(args, i / cat_pieces(args), i % cat_pieces(args));
}

static void cat_backward(Stream *stream, const InteractArgs *args) {
    cuda_each<cat_backward_item>(stream, args, int64_t{args->grid.rows} * cat_pieces(args));
}

static void class_scores(Stream *stream, const ClassScoresArgs *args) {
    cuda_each<class_scores_item>(stream, args, args->rows);
}

static constexpr auto dot_forward = mlp_cuda_dot_forward;
static constexpr auto dot_backward = mlp_cuda_dot_backward;
static constexpr auto head = mlp_cuda_head;
static constexpr auto total = mlp_cuda_total;
static constexpr auto softmax = mlp_cuda_softmax;

const MlpOps mlp_cuda_ops = {MLP_OPS(OP_ENTRY)};
