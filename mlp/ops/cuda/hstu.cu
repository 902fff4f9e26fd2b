// HSTU's ops around its attention, and the softmax over items, on a GPU.
#include "mlp/ops/cuda/cuda.cuh"

extern "C" {
#include "mlp/ops/kernels/item_loss.h"
}

constexpr int THREADS = 128, NARROW_TEAM = 8; // whose lanes cover 64 columns at once

template <auto body, int SIZE, typename Args>
static __global__ void each_row(const __grid_constant__ Args args, int rows) {
    await_predecessor();
    GRID_LOOP(i, int64_t{rows} * SIZE) {
        body(&args, i / SIZE, RowTeam{int(threadIdx.x % SIZE), SIZE});
    }
}

// `work` is what a row's team shares, in columns.
template <auto body, typename Args>
static void launch_rows(Stream *stream, const Args *args, int rows, int work) {
    bool narrow = work <= 16 * NARROW_TEAM;
    if (rows > 0) {
        cuda_chain(stream, narrow ? each_row<body, NARROW_TEAM, Args> : each_row<body, 32, Args>,
                   cuda_blocks(stream, rows, THREADS / (narrow ? NARROW_TEAM : 32), 32), THREADS, 0,
                   *args, rows);
    }
}

#define EACH_ROW(name, Args)                                                      \
    void mlp_cuda_##name(Stream *stream, const Args *args) {                      \
        launch_rows<name##_row>(stream, args, args->grid.rows, args->grid.width); \
    }

EACH_ROW(embed_tokens, EmbedTokensArgs)
EACH_ROW(embed_tokens_backward, EmbedTokensArgs)
EACH_ROW(layer_norm, LayerNormArgs)
EACH_ROW(layer_norm_backward, LayerNormArgs)
EACH_ROW(silu, SiluArgs)
EACH_ROW(silu_backward, SiluArgs)
EACH_ROW(unit_vectors, UnitVectorsArgs)
EACH_ROW(unit_vectors_backward, UnitVectorsArgs)

void mlp_cuda_position_gradients(Stream *stream, const EmbedTokensArgs *args) {
    launch_rows<position_gradients_row>(stream, args, position_cells(args), 8 * args->sequences);
}

void mlp_cuda_shared_softmax(Stream *stream, const SharedSoftmaxArgs *args) {
    launch_rows<shared_softmax_row>(stream, args, args->loss.grid.rows, args->loss.candidates);
}

// The output's gradient: the warp's four teams share the draws.
static __device__ void sum_draws(const SampledSoftmaxArgs &args, int token,
                                 const int32_t *candidates, const float *derivatives) {
    Grid grid = args.loss.grid;
    int lane = threadIdx.x % 32;
    for (int first = 0; first < grid.width; first += 8 * NARROW_TEAM) {
        int column = first + lane % NARROW_TEAM * 8;
        Float8 sum = float8_zero();
#pragma unroll 4
        for (int draw = lane / NARROW_TEAM; column < grid.width && draw < args.draws; draw += 4) {
            sum = float8_add_scaled(sum, derivatives[draw],
                                    cell_load(grid, args.vectors, candidates[draw], column));
        }
        EACH_OF_8(i) {
            sum.v[i] += __shfl_xor_sync(~0U, sum.v[i], NARROW_TEAM);
            sum.v[i] += __shfl_xor_sync(~0U, sum.v[i], 2 * NARROW_TEAM);
        }
        if (lane < NARROW_TEAM && column < grid.width) {
            cell_store(grid, args.output_gradient, token, column, sum);
        }
    }
}

// Adds the derivatives to a row of zeros. Draws of one candidate have the same derivative.
static __device__ void scatter_draws(const SampledSoftmaxArgs &args, void *row,
                                     const int32_t *candidates, const float *derivatives) {
    Type type = args.loss.grid.type;
    int lane = threadIdx.x % 32;
    for (int draw = lane; draw - lane < args.draws; draw += 32) {
        int candidate = draw < args.draws ? candidates[draw] : -1;
        unsigned same = __match_any_sync(~0U, candidate);
        if (candidate >= 0 && lane == __ffs(same) - 1) {
            typed_store(row, type, candidate,
                        typed_load(row, type, candidate) + __popc(same) * derivatives[draw]);
        }
        __syncwarp();
    }
}

// A warp takes a token. Its derivatives go to a row of the workspace, with a column for each
// candidate, so that a product then sums the candidates' gradients in a fixed order.
static __global__ void sample_tokens(const __grid_constant__ SampledSoftmaxArgs args, int first,
                                     int count) {
    extern __shared__ int32_t of_warps[];
    int lane = threadIdx.x % 32, row = (blockIdx.x * THREADS + threadIdx.x) / 32;
    int32_t *candidates = of_warps + threadIdx.x / 32 * 2 * args.draws;
    float *derivatives = reinterpret_cast<float *>(candidates + args.draws);
    if (row >= count) {
        return;
    }
    RowTeam warp = {lane, 32}, team = {lane % NARROW_TEAM, NARROW_TEAM};
    Grid wide = {count, padded_candidates(&args.loss), args.loss.grid.type};
    TEAM_COLUMNS(column, warp, wide.width) {
        cell_store(wide, args.workspace, row, column, float8_zero());
    }
    int token = first + row;
    if (skip_padding(&args.loss, token, args.loss.grid, args.output_gradient, warp)) {
        return;
    }
    for (int draw = lane; draw < args.draws; draw += 32) {
        candidates[draw] = drawn_candidate(&args, token, draw);
    }
    __syncwarp();
#pragma unroll 4
    for (int draw = lane / NARROW_TEAM; draw < args.draws; draw += 4) {
        float logit = drawn_logit(&args, token, candidates[draw], team);
        if (team.lane == 0) {
            derivatives[draw] = logit;
        }
    }
    __syncwarp();
    finish_draws(&args, token, derivatives, warp);
    __syncwarp();
    sum_draws(args, token, candidates, derivatives);
    size_t row_bytes = wide.width * type_size(wide.type);
    scatter_draws(args, static_cast<char *>(args.workspace) + row * row_bytes, candidates,
                  derivatives);
}

void mlp_cuda_sampled_softmax(Stream *stream, const SampledSoftmaxArgs *args) {
    Grid grid = args->loss.grid;
    int64_t size = type_size(grid.type), candidates = padded_candidates(&args->loss);
    int step = piece_tokens(grid.rows, args->workspace_bytes / (candidates * size));
    for (int first = 0; first < grid.rows; first += step) {
        int count = MIN(step, grid.rows - first);
        cuda_launch(stream, sample_tokens, divide_up(count, THREADS / 32), THREADS,
                    THREADS / 32 * args->draws * 8, *args, first, count);
        MatmulArgs product = {
            .m = int(candidates),
            .n = grid.width,
            .k = count,
            .a = args->workspace,
            .b = static_cast<const char *>(args->loss.outputs) + int64_t{first} * grid.width * size,
            .c = args->candidate_gradient,
            .a_transposed = true,
            .precision = args->precision,
            .c_type = TYPE_F32,
            .epilogue = {.addend = first > 0 ? args->candidate_gradient : nullptr}};
        mlp_cuda_matmul(stream, &product);
    }
}
