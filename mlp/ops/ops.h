// The network's ops. Matrices are row-major, with widths padded by zeros to a multiple of 8.
#pragma once

#include "mlp/net.h"

// c [m][n] = a b, in the precision's type, with fp32 sums.
typedef struct MatmulArgs {
    int m, n, k; // all above 0
    const void *a, *b;
    void *c;
    bool a_transposed; // it is stored as [k][m]
    bool b_transposed; // it is stored as [n][k]
    Precision precision;
    Type c_type;
    const void *bias; // [n] of c_type, or NULL
    bool relu;        // needs `bias`
    bool accumulate;  // adds to c
    bool a_sparse; // a hint: a has passed a ReLU or its mask, so about half of it or more is zero
} MatmulArgs;

typedef struct Grid {
    int rows, width;
    Type type;
} Grid;

// Where an op leaves sums over its rows, each [width]. Any may be NULL.
typedef struct ColumnSums {
    float *first, *second, *second_negated;
    double *both; // [2][width]
} ColumnSums;

// The way back through ReLU and dropout: a gradient is multiplied by `scale` where `output` is
// above zero, and is zero elsewhere. Without `output` it stays. `sums.first` gets the bias's
// gradient.
typedef struct MaskArgs {
    Grid grid;
    ColumnSums sums;
    void *gradient;
    const void *output;
    float scale;
} MaskArgs;

// A product, and then the mask on its result.
typedef struct MaskedProductArgs {
    MatmulArgs product;
    MaskArgs mask;
} MaskedProductArgs;

// Copies `columns` values a row, and pads them to the grid's width.
typedef struct ConvertArgs {
    Grid grid;
    ColumnSums sums; // unused
    void *to;
    const void *from;
    Type from_type;
    int columns;
} ConvertArgs;

// A layer's batch norm. Every array is [width].
typedef struct Norm {
    const float *weight, *bias; // NULL without batch norm
    float *running_mean, *running_variance;
    float *mean, *inverse_deviation; // that the batch is normalised by
} Norm;

// output = dropout(relu(norm(input))). Dropout is a function of seed, step, row and column.
typedef struct ActivateArgs {
    Grid grid;
    ColumnSums sums; // unused
    const void *input;
    void *output;
    Norm norm;
    float dropout;
    uint64_t seed;
    const Step *step;
    int64_t first_row; // of this rank in the batch
} ActivateArgs;

// Without `gradient`: the sums of input, less the norm's mean if `centred`, and of its square.
// With it: those of the gradient, and of the gradient times the normalised input.
typedef struct MomentsArgs {
    Grid grid;
    ColumnSums sums;
    const void *input, *gradient;
    Norm norm;
    bool centred;
} MomentsArgs;

// Sets the norm's mean and deviation from `centred` moments over `rows` rows, and updates its
// running statistics; or, with no moments, from those. Other moments set only the mean: a variance
// taken from them would drown in rounding where the mean is large.
typedef struct NormalizeArgs {
    int width, rows;
    const double *moments;
    Norm norm;
    bool centred;
} NormalizeArgs;

// Takes a gradient back through the norm, in place, given its moments over `global_rows`.
typedef struct NormBackwardArgs {
    Grid grid;
    ColumnSums sums; // unused
    void *gradient;
    const void *input;
    const double *moments;
    int global_rows;
    Norm norm;
} NormBackwardArgs;

// Forward: output = first x gate + input. Backward, from `gradient`, the output's: gate_gradient
// = gradient x first, with its sums, and first_gradient = or += gradient x gate.
typedef struct CrossArgs {
    Grid grid;
    ColumnSums sums;
    const void *first, *gate, *input;
    void *output;
    const void *gradient;
    void *gate_gradient, *first_gradient;
    bool accumulate;
} CrossArgs;

// Forward fills `output` [rows][width]. Backward takes its gradient, which for `cat` may be the sum
// of two arrays, to the features' and the bottom's.
typedef struct InteractArgs {
    Grid grid;
    int columns, dim;
    bool diagonal;
    Features features;
    const void *bottom; // [rows][bottom_width, padded]
    int bottom_width;   // 0 without a bottom MLP
    void *output;
    const void *gradient, *more_gradient;
    void *bottom_gradient;
} InteractArgs;

// What turns a row's loss into its part of the batch's.
typedef struct Targets {
    const float *label, *weight; // either may be NULL
    float inverse_rows;
} Targets;

// An output layer of one or two logits, whose loss depends only on the log-odds of class 1. Scoring
// puts those in `results`. Training puts there the loss's derivative by them, and fills `losses`.
// The op `head_backward` takes the derivatives on to the mask's gradient, with the gradient of the
// weights in the mask's second sums.
typedef struct HeadArgs {
    Grid grid;
    ColumnSums sums;
    const void *input;
    const float *weights, *bias; // [logits][width], [logits]
    int logits;
    Targets targets;
    float *results, *losses; // [rows]; the latter is NULL in scoring
    MaskArgs mask;
} HeadArgs;

// The sums of two arrays, in a fixed order. The second may be NULL.
typedef struct TotalArgs {
    int count;
    const float *values[2];
    float *totals[2], *second_negated;
} TotalArgs;

// What a rank's classes contribute to a row's softmax.
typedef struct SoftmaxPart {
    float largest, sum; // of exp(logit - largest)
    float label_logit;  // 0 unless the label is among them
    float best;         // the first class with the largest logit
} SoftmaxPart;

// Sparse softmax cross-entropy over classes that may be split among ranks, in two phases.
typedef struct SoftmaxArgs {
    int rows, classes, pitch, first_class; // this rank's classes; there may be none
    const float *logits;                   // [rows][pitch]
    Targets targets;
    bool measure;       // fill this rank's parts
    bool finish;        // combine all ranks' parts into the results below
    SoftmaxPart *parts; // [ranks][rows]
    int rank, ranks;
    void *gradient; // [rows][pitch], which may be `logits`; NULL in scoring
    Type type;
    float
        *results; // [rows]: the loss; in scoring, this rank's classes that come before the label's
} SoftmaxArgs;

// After a softmax in scoring, with `results` summed over the ranks.
typedef struct ClassScoresArgs {
    SoftmaxArgs softmax;
    int first_row, rows;
    ClassScore *scores;
} ClassScoresArgs;

#define MLP_OPS(OP)                       \
    OP(matmul, MatmulArgs)                \
    OP(masked_product, MaskedProductArgs) \
    OP(mask, MaskArgs)                    \
    OP(convert, ConvertArgs)              \
    OP(activate, ActivateArgs)            \
    OP(moments, MomentsArgs)              \
    OP(normalize, NormalizeArgs)          \
    OP(norm_backward, NormBackwardArgs)   \
    OP(cross_forward, CrossArgs)          \
    OP(cross_backward, CrossArgs)         \
    OP(cat_forward, InteractArgs)         \
    OP(cat_backward, InteractArgs)        \
    OP(dot_forward, InteractArgs)         \
    OP(dot_backward, InteractArgs)        \
    OP(head, HeadArgs)                    \
    OP(head_backward, HeadArgs)           \
    OP(total, TotalArgs)                  \
    OP(softmax, SoftmaxArgs)              \
    OP(class_scores, ClassScoresArgs)

struct MlpOps {
    MLP_OPS(OP_FIELD)
};
