// The CPU's table of ops, and those that sweep a matrix.
#include "mlp/ops/cpu/cpu.h"
#include "mlp/ops/kernels/fields.h"
#include "mlp/ops/kernels/gates.h"
#include "mlp/ops/kernels/history.h"
#include "mlp/ops/kernels/interaction.h"
#include "mlp/ops/kernels/loss.h"
#include "mlp/ops/kernels/products.h"
#include "mlp/ops/kernels/steps.h"
#include "runtime/base/thread_loop.h"
#include "runtime/base/vector.h"

enum { WORTH_THREADS = 1 << 15, BLOCK_ROWS = 32, MOST_SUMS_BYTES = 8 << 20 };

// Defines the op `name` from its body, name_cell.
#define SWEEP(name, Args)                                                        \
    VECTORISED static void name##_rows(Args args, int first, int end) {          \
        for (int row = first; row < end; row++) {                                \
            for (int column = 0; column < args.grid.width; column += 8) {        \
                name##_cell(&args, row, column);                                 \
            }                                                                    \
        }                                                                        \
    }                                                                            \
    static void name(UNUSED Stream *stream, const Args *args) {                  \
        int rows = args->grid.rows;                                              \
        THREADS_IF((int64_t)rows * args->grid.width > WORTH_THREADS,             \
                   for (int first = 0; first < rows; first += BLOCK_ROWS) {      \
                       name##_rows(*args, first, MIN(first + BLOCK_ROWS, rows)); \
                   })                                                            \
    }

SWEEP(epilogue, EpilogueArgs)
SWEEP(convert, ConvertArgs)
SWEEP(activate, ActivateArgs)
SWEEP(norm_backward, NormBackwardArgs)
SWEEP(head_backward, HeadArgs)
SWEEP(select_columns, SelectArgs)
SWEEP(fm_forward, FmArgs)
SWEEP(fm_backward, FmArgs)
SWEEP(multiply, MultiplyArgs)
SWEEP(multiply_backward, MultiplyArgs)
SWEEP(self_product, SelfProductArgs)
SWEEP(mixture, MixtureArgs)
SWEEP(mixture_backward, MixtureArgs)
SWEEP(history_pairs, HistoryPairsArgs)
SWEEP(history_pairs_backward, HistoryPairsArgs)
SWEEP(history_query_backward, HistoryPairsArgs)
SWEEP(history_softmax, HistoryPoolArgs)
SWEEP(history_pool, HistoryPoolArgs)
SWEEP(history_pool_backward, HistoryPoolArgs)
SWEEP(history_score_backward, HistoryPoolArgs)

typedef struct ColumnSums {
    double values[8], products[8];
} ColumnSums;

// Adds the Terms of rows `first` up to `end` to `sums`, which has one for every eight columns.
typedef void (*SumRows)(const void *args, int first, int end, ColumnSums *sums);

// The rows are cut into blocks by the shape alone, and the blocks' sums are added in order.
static const ColumnSums *sum_rows(Stream *stream, SumRows rows_of, const void *args, Grid grid) {
    ptrdiff_t groups = grid.width / 8;
    size_t bytes = (size_t)groups * sizeof(ColumnSums);
    int blocks = (int)MAX(
        MIN(divide_up(grid.rows, BLOCK_ROWS), MIN((int64_t)(MOST_SUMS_BYTES / bytes), 256)), 1);
    ColumnSums *sums = stream_workspace(stream, (size_t)blocks * bytes);
#pragma omp parallel for if ((int64_t)grid.rows * grid.width > WORTH_THREADS)
    for (int block = 0; block < blocks; block++) {
        rows_of(args, (int)share_begin(grid.rows, block, blocks),
                (int)share_begin(grid.rows, block + 1, blocks),
                memset(sums + block * groups, 0, bytes));
    }
    for (int block = 1; block < blocks; block++) {
        for (ptrdiff_t group = 0; group < groups; group++) {
            EACH_OF_8(i) {
                sums[group].values[i] += sums[block * groups + group].values[i];
                sums[group].products[i] += sums[block * groups + group].products[i];
            }
        }
    }
    return sums;
}

PORTABLE void add_terms(ColumnSums *sums, Terms terms) {
    EACH_OF_8(i) {
        sums->values[i] += terms.value.v[i];
        sums->products[i] += (double)terms.value.v[i] * terms.factor.v[i];
    }
}

// Defines the op `name` from name_cell and name_sums.
#define SUM(name, Args)                                                                            \
    VECTORISED static void name##_rows(const void *shared, int first, int end, ColumnSums *sums) { \
        Args args = *(const Args *)shared; /* NOLINT(*-macro-parentheses) */                       \
        for (int row = first; row < end; row++) {                                                  \
            for (int column = 0; column < args.grid.width; column += 8) {                          \
                add_terms(&sums[column / 8], name##_cell(&args, row, column));                     \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    static void name(Stream *stream, const Args *args) {                                           \
        const ColumnSums *sums = sum_rows(stream, name##_rows, args, args->grid);                  \
        for (int c = 0; c < args->grid.width; c++) {                                               \
            name##_sums(args, c, sums[c / 8].values[c % 8], sums[c / 8].products[c % 8]);          \
        }                                                                                          \
    }

SUM(moments, MomentsArgs)
SUM(gradient_moments, NormBackwardArgs)

static void normalize(UNUSED Stream *stream, const NormalizeArgs *args) {
    for (int column = 0; column < args->width; column++) {
        normalize_item(args, column);
    }
}

static void matmul_chain(Stream *stream, const MatmulChainArgs *args) {
    matmul_chain_in_steps(&mlp_cpu_ops, stream, args);
}

static void batch_norm(Stream *stream, const BatchNormArgs *args) {
    batch_norm_in_steps(&mlp_cpu_ops, stream, args);
}

static void batch_norm_backward(Stream *stream, const NormBackwardArgs *args) {
    batch_norm_backward_in_steps(&mlp_cpu_ops, stream, args);
}

VECTORISED static void cat_row(InteractArgs args, int row) {
    for (int column = 0; column < 8 * cat_cells(&args); column += 8) {
        cat_forward_cell(&args, row, column);
    }
}

static void cat_forward(UNUSED Stream *stream, const InteractArgs *args) {
    THREADS_IF(
        true, for (int row = 0; row < args->grid.rows; row++) { cat_row(*args, row); })
}

static void cat_backward(UNUSED Stream *stream, const InteractArgs *args) {
#pragma omp parallel for
    for (int row = 0; row < args->grid.rows; row++) {
        for (int piece = 0; piece < cat_pieces(args); piece++) {
            cat_backward_piece(args, row, piece);
        }
    }
}

static void mixture_gate(UNUSED Stream *stream, const MixtureArgs *args) {
#pragma omp parallel for if ((int64_t)args->grid.rows * args->grid.width > WORTH_THREADS)
    for (int64_t item = 0; item < (int64_t)args->grid.rows * args->count; item++) {
        mixture_gate_item(args, item);
    }
}

static void total(UNUSED Stream *stream, const TotalArgs *args) {
    double sum = 0;
    for (int i = 0; i < args->count; i++) {
        sum += args->values[i];
    }
    total_store(args, (float)sum);
}

static void class_scores(UNUSED Stream *stream, const ClassScoresArgs *args) {
    for (int i = 0; i < args->rows; i++) {
        class_scores_item(args, i);
    }
}

#define matmul mlp_cpu_matmul
#define layer_gradients mlp_cpu_layer_gradients
#define dot_forward mlp_cpu_dot_forward
#define dot_backward mlp_cpu_dot_backward
#define attention mlp_cpu_attention
#define attention_backward mlp_cpu_attention_backward
#define head mlp_cpu_head
#define softmax mlp_cpu_softmax

#define embed_tokens mlp_cpu_embed_tokens
#define embed_tokens_backward mlp_cpu_embed_tokens_backward
#define position_gradients mlp_cpu_position_gradients
#define layer_norm mlp_cpu_layer_norm
#define layer_norm_backward mlp_cpu_layer_norm_backward
#define silu mlp_cpu_silu
#define silu_backward mlp_cpu_silu_backward
#define unit_vectors mlp_cpu_unit_vectors
#define unit_vectors_backward mlp_cpu_unit_vectors_backward
#define shared_softmax mlp_cpu_shared_softmax
#define sampled_softmax mlp_cpu_sampled_softmax

const MlpOps mlp_cpu_ops = {MLP_OPS(OP_ENTRY)};
