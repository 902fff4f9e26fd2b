// The CPU's table of ops, and those that sweep a matrix.
#include "mlp/ops/cpu/cpu.h"
#include "mlp/ops/kernels/interaction.h"
#include "mlp/ops/kernels/loss.h"
#include "runtime/base/vector.h"

enum { WORTH_THREADS = 1 << 15, BLOCK_ROWS = 32 };

// Sweeps rows `first` up to `end`. Unless `sums` is NULL, it adds their Terms to it.
typedef void (*SweepRows)(const void *args, int first, int end, Terms *sums);

// The rows are cut into blocks by the shape alone, and the blocks' sums are added in order.
static void sweep(Stream *stream, SweepRows rows_of, const void *args, Grid grid,
                  const ColumnSums *sums) {
    int groups = grid.width / 8;
    REQUIRE(grid.width <= NET_MAX_WIDTH);
    size_t block_bytes = (size_t)groups * sizeof(Terms);
    int64_t room = (int64_t)(stream->device->info.scratch_bytes / block_bytes);
    Terms *partials = sums_wanted(sums) ? stream->scratch : NULL;
    int blocks = (int)MIN(divide_up(grid.rows, BLOCK_ROWS), partials ? MIN(room, 256) : 256);
#pragma omp parallel for if ((int64_t)grid.rows * grid.width > WORTH_THREADS)
    for (int block = 0; block < blocks; block++) {
        Terms *own = partials ? memset(partials + (ptrdiff_t)block * groups, 0, block_bytes) : NULL;
        rows_of(args, (int)share_begin(grid.rows, block, blocks),
                (int)share_begin(grid.rows, block + 1, blocks), own);
    }
    for (int group = 0; partials && group < groups; group++) {
        double first[8] = {0}, second[8] = {0};
        for (int block = 0; block < blocks; block++) {
            const Terms *terms = &partials[(ptrdiff_t)block * groups + group];
            EACH_OF_8(i) {
                first[i] += terms->first.v[i];
                second[i] += terms->second.v[i];
            }
        }
        for (int i = 0; i < 8; i++) {
            sums_store(sums, grid.width, 8 * group + i, first[i], second[i]);
        }
    }
}

// Defines the op `name` from its body, name_cell.
#define SWEEP(name, Args)                                                                     \
    VECTORISED static void name##_rows(const void *shared, int first, int end, Terms *sums) { \
        Args args = *(const Args *)shared; /* NOLINT(*-macro-parentheses) */                  \
        for (int row = first; row < end; row++) {                                             \
            for (int column = 0; column < args.grid.width; column += 8) {                     \
                Terms terms = name##_cell(&args, row, column);                                \
                if (sums) {                                                                   \
                    Terms *sum = &sums[column / 8];                                           \
                    *sum = terms_of(float8_add_scaled(sum->first, 1, terms.first),            \
                                    float8_add_scaled(sum->second, 1, terms.second));         \
                }                                                                             \
            }                                                                                 \
        }                                                                                     \
    }                                                                                         \
    static void name(Stream *stream, const Args *args) {                                      \
        sweep(stream, name##_rows, args, args->grid, &args->sums);                            \
    }

SWEEP(relu_backward, ReluBackwardArgs)
SWEEP(sum_columns, SumColumnsArgs)
SWEEP(convert, ConvertArgs)
SWEEP(activate, ActivateArgs)
SWEEP(moments, MomentsArgs)
SWEEP(norm_backward, NormBackwardArgs)
SWEEP(gradient_moments, MomentsArgs)
SWEEP(add, MultiplyAddArgs)
SWEEP(multiply_add, MultiplyAddArgs)
SWEEP(cross_backward, CrossBackwardArgs)
SWEEP(head_backward, HeadArgs)

static void matmul(Stream *stream, const MatmulArgs *args) {
    mlp_cpu_matmul(stream, args);
    if (args->epilogue.then.output) {
        multiply_add(stream, &args->epilogue.then);
    }
}

static void normalize(UNUSED Stream *stream, const NormalizeArgs *args) {
    for (int column = 0; column < args->width; column++) {
        normalize_item(args, column);
    }
}

static void cat_forward(UNUSED Stream *stream, const InteractArgs *args) {
#pragma omp parallel for
    for (int row = 0; row < args->grid.rows; row++) {
        for (int column = 0; column < args->grid.width; column += 8) {
            cat_forward_cell(args, row, column);
        }
    }
}

static void cat_backward(UNUSED Stream *stream, const InteractArgs *args) {
#pragma omp parallel for
    for (int row = 0; row < args->grid.rows; row++) {
        for (int piece = 0; piece < cat_pieces(args); piece++) {
            cat_backward_piece(args, row, piece);
        }
    }
}

static void total(UNUSED Stream *stream, const TotalArgs *args) {
    double sums[2] = {0, 0};
    for (int which = 0; which < 2 && args->values[which]; which++) {
        for (int i = 0; i < args->count; i++) {
            sums[which] += args->values[which][i];
        }
    }
    total_store(args, sums[0], sums[1]);
}

static void class_scores(UNUSED Stream *stream, const ClassScoresArgs *args) {
    for (int i = 0; i < args->rows; i++) {
        class_scores_item(args, i);
    }
}

#define dot_forward mlp_cpu_dot_forward
#define dot_backward mlp_cpu_dot_backward
#define head mlp_cpu_head
#define softmax mlp_cpu_softmax

const MlpOps mlp_cpu_ops = {MLP_OPS(OP_ENTRY)};
