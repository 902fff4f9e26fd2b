// HSTU's ops around its attention, and the softmax over items, on the CPU.
#include "mlp/ops/cpu/cpu.h"
#include "mlp/ops/kernels/item_loss.h"
#include "runtime/base/thread_loop.h"
#include "runtime/base/vector.h"

enum { BLOCK_ROWS = 64 };

static const RowTeam alone = {.lane = 0, .size = 1};

// Defines the op `name` from its body, name_row. fp32 has a copy without the branches on the type.
#define EACH_ROW(name, Args, grid, count)                                               \
    VECTORISED static void name##_rows(Args args, int first, int end) {                 \
        for (int row = first; args.grid.type == TYPE_F32 && row < end; row++) {         \
            name##_row(&args, row, alone);                                              \
        }                                                                               \
        for (int row = first; args.grid.type == TYPE_BF16 && row < end; row++) {        \
            name##_row(&args, row, alone);                                              \
        }                                                                               \
    }                                                                                   \
    void mlp_cpu_##name(UNUSED Stream *stream, const Args *args) {                      \
        int rows = (count);                                                             \
        THREADS_IF(                                                                     \
            rows > BLOCK_ROWS, for (int first = 0; first < rows; first += BLOCK_ROWS) { \
                name##_rows(*args, first, MIN(first + BLOCK_ROWS, rows));               \
            })                                                                          \
    }

EACH_ROW(embed_tokens, EmbedTokensArgs, grid, args->grid.rows)
EACH_ROW(embed_tokens_backward, EmbedTokensArgs, grid, args->grid.rows)
EACH_ROW(position_gradients, EmbedTokensArgs, grid, position_cells(args))
EACH_ROW(layer_norm, LayerNormArgs, grid, args->grid.rows)
EACH_ROW(layer_norm_backward, LayerNormArgs, grid, args->grid.rows)
EACH_ROW(silu, SiluArgs, grid, args->grid.rows)
EACH_ROW(silu_backward, SiluArgs, grid, args->grid.rows)
EACH_ROW(unit_vectors, UnitVectorsArgs, grid, args->grid.rows)
EACH_ROW(unit_vectors_backward, UnitVectorsArgs, grid, args->grid.rows)
EACH_ROW(shared_softmax, SharedSoftmaxArgs, loss.grid, args->loss.grid.rows)

// The draws of the tokens from `first` up to `end`, each [tokens][draws] in the workspace.
typedef struct Draws {
    int first, end;
    int32_t *candidates;
    float *derivatives;
} Draws;

PORTABLE void sample_token(const SampledSoftmaxArgs *args, int token, int32_t *candidates,
                           float *derivatives) {
    Grid grid = args->loss.grid;
    if (skip_padding(&args->loss, token, grid, args->output_gradient, alone)) {
        return;
    }
    for (int draw = 0; draw < args->draws; draw++) {
        candidates[draw] = drawn_candidate(args, token, draw);
    }
    for (int draw = 0; draw < args->draws; draw++) {
        derivatives[draw] = drawn_logit(args, token, candidates[draw], alone);
    }
    finish_draws(args, token, derivatives, alone);
    for (int column = 0; column < grid.width; column += 8) {
        Float8 even = float8_zero(), odd = float8_zero(); // two sums, which need not wait in turn
        for (int draw = 0; draw < args->draws; draw++) {
            Float8 sum = float8_add_scaled(
                even, derivatives[draw], cell_load(grid, args->vectors, candidates[draw], column));
            even = odd;
            odd = sum;
        }
        cell_store(grid, args->output_gradient, token, column, float8_add_scaled(even, 1, odd));
    }
}

VECTORISED static void sample_tokens(SampledSoftmaxArgs args, Draws all, int first, int end) {
    for (int token = first; token < end; token++) {
        ptrdiff_t at = (ptrdiff_t)(token - all.first) * args.draws;
        if (args.loss.grid.type == TYPE_F32) {
            sample_token(&args, token, all.candidates + at, all.derivatives + at);
        } else {
            args.loss.grid.type = TYPE_BF16;
            sample_token(&args, token, all.candidates + at, all.derivatives + at);
        }
    }
}

// Adds the draws' terms to the gradients of the candidates from `first` up to `end`, in the tokens'
// order.
VECTORISED static void add_draws(SampledSoftmaxArgs args, Draws all, int first, int end) {
    Grid grid = args.loss.grid;
    int16_t own[MOST_DRAWS + 1];
    for (int token = all.first; token < all.end && args.loss.rows[token] >= 0; token++) {
        ptrdiff_t at = (ptrdiff_t)(token - all.first) * args.draws;
        const int32_t *candidates = all.candidates + at;
        int count = 0;
        for (int draw = 0; draw < args.draws; draw++) {
            own[count] = (int16_t)draw;
            count += (unsigned)(candidates[draw] - first) < (unsigned)(end - first);
        }
        for (int i = 0; i < count; i++) {
            float *sum = args.candidate_gradient + (ptrdiff_t)candidates[own[i]] * grid.width;
            float derivative = all.derivatives[at + own[i]];
            for (int column = 0; column < grid.width; column += 8) {
                float8_store(sum, TYPE_F32, (size_t)column,
                             float8_add_scaled(column_load(sum, column), derivative,
                                               cell_load(grid, args.loss.outputs, token, column)));
            }
        }
    }
}

void mlp_cpu_sampled_softmax(UNUSED Stream *stream, const SampledSoftmaxArgs *args) {
    enum { MOST_AT_A_TIME = 1 << 18 }; // draws, which should stay in the cache
    int tokens = args->loss.grid.rows, count = args->loss.candidates;
    int step = (int)(MIN(args->workspace_bytes / 8, MOST_AT_A_TIME) / args->draws);
    int32_t *candidates = args->workspace;
    float *derivatives = (float *)(candidates + (ptrdiff_t)step * args->draws);
    memset(args->candidate_gradient, 0,
           (size_t)padded_candidates(&args->loss) * (size_t)args->loss.grid.width * sizeof(float));
    for (int begin = 0, parts = omp_get_max_threads(); begin < tokens; begin += step) {
        Draws draws = {begin, MIN(begin + step, tokens), candidates, derivatives};
        THREADS_IF(
            true, for (int first = begin; first < draws.end; first += BLOCK_ROWS) {
                sample_tokens(*args, draws, first, MIN(first + BLOCK_ROWS, draws.end));
            })
        THREADS_IF(
            true, for (int part = 0; part < parts; part++) {
                add_draws(*args, draws, (int)share_begin(count, part, parts),
                          (int)share_begin(count, part + 1, parts));
            })
    }
}
