// The network's ops. Matrices are row-major, with widths padded by zeros to a multiple of 8.
#pragma once

#include "optim/step.h"
#include "runtime/device/device.h"
#include "runtime/device/features.h"

enum { NET_MAX_DOT_FEATURES = 1024, NET_MAX_WIDTH = 1 << 20 };

typedef struct Grid {
    int rows, width;
    Type type;
} Grid;

// Where an op leaves sums over its rows, each [width]. Any may be NULL.
typedef struct ColumnSums {
    float *first, *second, *second_negated;
    double *both; // [2][width]
} ColumnSums;

// The backward pass of ReLU and dropout: a gradient is multiplied by `scale` where `output` is
// above zero, and is zero elsewhere. `sums.first` gets the bias's gradient.
typedef struct ReluBackwardArgs {
    Grid grid;
    ColumnSums sums;
    void *gradient;
    const void *output;
    float scale;
} ReluBackwardArgs;

// `sums.first` gets the sum of each column.
typedef struct SumColumnsArgs {
    Grid grid;
    ColumnSums sums;
    const void *values;
} SumColumnsArgs;

// output = addend + factor x values, element by element. The op `add` has no factor.
typedef struct MultiplyAddArgs {
    Grid grid;
    ColumnSums sums; // unused
    const void *values, *factor, *addend;
    void *output;
} MultiplyAddArgs;

// What follows a matrix product, in this order; {0} is nothing. A device fuses what it can, and
// runs the rest as further passes.
typedef struct Epilogue {
    const void *bias;      // [n] of c_type
    const void *addend;    // [m][n], which may be c
    bool relu;             // needs `bias`
    ReluBackwardArgs mask; // of c, if it has an `output`
    MultiplyAddArgs then;  // with c as its `values`, if it has an `output`
} Epilogue;

// c [m][n] = a b, in the precision's type, with fp32 sums.
typedef struct MatmulArgs {
    int m, n, k; // all above 0
    const void *a, *b;
    void *c;
    bool a_transposed; // it is stored as [k][m]
    bool b_transposed; // it is stored as [n][k]
    bool a_sparse; // a hint: a has passed a ReLU or its mask, so about half of it or more is zero
    Precision precision;
    Type c_type;
    Epilogue epilogue;
} MatmulArgs;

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

// `moments` sums the input, less the norm's mean if `centred`, and its square. `gradient_moments`
// sums the gradient, and the gradient times the normalised input.
typedef struct MomentsArgs {
    Grid grid;
    ColumnSums sums;
    const void *input, *gradient;
    Norm norm;
    bool centred;
} MomentsArgs;

// A variance taken around zero would drown in rounding where the mean is large, so a batch's
// statistics take two rounds.
typedef enum NormSource {
    NORM_FROM_RUNNING, // the running statistics
    NORM_FROM_MEAN,    // sets only the mean
    NORM_FROM_CENTRED, // moments around that mean; also updates the running statistics
} NormSource;

// Sets the norm's mean and deviation, from moments over `rows` rows.
typedef struct NormalizeArgs {
    int width, rows;
    const double *moments;
    Norm norm;
    NormSource source;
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

// The backward pass of output = x0 x gate + input: gate_gradient = gradient x x0, with its sums,
// and x0_gradient = or += gradient x gate.
typedef struct CrossBackwardArgs {
    Grid grid;
    ColumnSums sums;
    const void *x0, *gate, *gradient;
    void *gate_gradient, *x0_gradient;
    bool accumulate;
} CrossBackwardArgs;

// An interaction of a matrix, `bottom`, and `columns` features. Forward fills `output`
// [rows][width]. Backward takes its gradient to theirs. For `cat`, that may be the sum of two
// arrays, and one feature without an index is a second matrix.
typedef struct InteractArgs {
    Grid grid;
    int columns, dim;
    bool diagonal;
    Features features;
    const void *bottom; // [rows][bottom_width, padded]
    int bottom_width;   // 0 without that matrix
    void *output;
    const void *gradient, *more_gradient;
    void *bottom_gradient;
} InteractArgs;

// What turns a row's loss into its part of the batch's.
typedef struct Targets {
    const float *labels, *weight; // either may be NULL
    int label_pitch;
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
    bool training;
    float *results, *losses; // [rows]
    bool accumulate;         // adds to the gradient before the mask
    ReluBackwardArgs mask;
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
    bool training;
    bool measure;       // fill this rank's parts
    bool finish;        // combine all ranks' parts into the results below
    SoftmaxPart *parts; // [ranks][rows]
    int rank, ranks;
    void *gradient; // [rows][pitch], which may be `logits`
    Type type;
    float
        *results; // [rows]: the loss; in scoring, this rank's classes that come before the label's
} SoftmaxArgs;

// A row's scores with more than two classes. Those of the label are 0 without labels.
enum {
    SCORE_CLASS,       // the first of the largest logit
    SCORE_PROBABILITY, // of that class
    SCORE_LOSS,        // -ln of the label's probability
    SCORE_LABEL_RANK,  // how many classes come before the label's, by logit and then by number
    CLASS_SCORE_COLUMNS,
};

// After a softmax in scoring, with `results` summed over the ranks.
typedef struct ClassScoresArgs {
    SoftmaxArgs softmax;
    int first_row, rows;
    float *scores; // [rows][CLASS_SCORE_COLUMNS]
} ClassScoresArgs;

#define MLP_OPS(OP)                       \
    OP(matmul, MatmulArgs)                \
    OP(relu_backward, ReluBackwardArgs)   \
    OP(sum_columns, SumColumnsArgs)       \
    OP(add, MultiplyAddArgs)              \
    OP(convert, ConvertArgs)              \
    OP(activate, ActivateArgs)            \
    OP(moments, MomentsArgs)              \
    OP(gradient_moments, MomentsArgs)     \
    OP(normalize, NormalizeArgs)          \
    OP(norm_backward, NormBackwardArgs)   \
    OP(cross_backward, CrossBackwardArgs) \
    OP(cat_forward, InteractArgs)         \
    OP(cat_backward, InteractArgs)        \
    OP(dot_forward, InteractArgs)         \
    OP(dot_backward, InteractArgs)        \
    OP(head, HeadArgs)                    \
    OP(head_backward, HeadArgs)           \
    OP(total, TotalArgs)                  \
    OP(softmax, SoftmaxArgs)              \
    OP(class_scores, ClassScoresArgs)

typedef struct MlpOps {
    MLP_OPS(OP_FIELD)
} MlpOps;

extern const MlpOps mlp_cpu_ops, mlp_cuda_ops;
