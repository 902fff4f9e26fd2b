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

// The backward pass of ReLU and dropout: a gradient is multiplied by `scale` where `output` is
// above zero, and is zero elsewhere. Without an `output` it is nothing.
typedef struct Mask {
    const void *output;
    float scale;
    const uint8_t *fired; // that the product which made `output` was given, or NULL
} Mask;

// output = addend + factor x the result, element by element. There may be no addend.
typedef struct MultiplyAdd {
    const void *factor, *addend;
    void *output;
} MultiplyAdd;

enum { EPILOGUE_OUTPUTS = 2 };

// What follows a matrix product, in this order; {0} is nothing. Its matrices have the result's
// shape and type, and an addend may be the matrix that it goes to. A device fuses what it can, and
// runs the rest as a further pass.
typedef struct Epilogue {
    const void *bias; // [n]
    const void *addend;
    bool relu; // needs `bias`
    // [m][n / 8], or NULL. A device may keep here a bit for each value that the ReLU leaves above
    // zero, which spares the product with its mask the reading of the values.
    uint8_t *fired;
    Mask mask;
    float constant;                     // is added
    MultiplyAdd then[EPILOGUE_OUTPUTS]; // those with an `output`
    bool only_then;                     // nothing reads the result itself, which is left undefined
} Epilogue;

// An epilogue as a pass of its own, over `c` in place.
typedef struct EpilogueArgs {
    Grid grid;
    void *c;
    Epilogue epilogue;
} EpilogueArgs;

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

// weights [out][in] = dy^T x, and bias [out] = the sums of dy's columns, unless it is NULL.
typedef struct LayerGradient {
    int in, out;
    const void *x, *dy; // [rows][in] and [rows][out], in the precision's type
    bool dy_sparse;     // as MatmulArgs.a_sparse
    float *weights, *bias;
} LayerGradient;

enum { MOST_LAYER_GRADIENTS = 12 };

// The gradients of several linear layers, which a GPU may compute side by side.
typedef struct LayerGradientsArgs {
    int rows, count; // both above 0
    Precision precision;
    bool beside_rows; // the tables' update runs meanwhile, and needs a part of the device
    LayerGradient layers[MOST_LAYER_GRADIENTS];
} LayerGradientsArgs;

// Copies `columns` values a row, and pads them to the grid's width.
typedef struct ConvertArgs {
    Grid grid;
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
    const void *input;
    void *output;
    Norm norm;
    float dropout;
    uint64_t seed;
    const Step *step;
    int64_t first_row; // of this rank in the batch
} ActivateArgs;

// Sums the input and its square over the rows. In fp32 a variance would drown in rounding where the
// mean is large.
typedef struct MomentsArgs {
    Grid grid;
    const void *input;
    double *moments; // [2][width]
} MomentsArgs;

// Sets the norm's mean and deviation from moments over `rows` rows, and updates the running
// statistics. Without moments it takes those statistics.
typedef struct NormalizeArgs {
    int width, rows;
    const double *moments;
    Norm norm;
} NormalizeArgs;

// Three ops in one, where the moments need no sum over ranks.
typedef struct BatchNormArgs {
    MomentsArgs moments;
    NormalizeArgs normalize;
    ActivateArgs activate;
} BatchNormArgs;

// `gradient_moments` sums the gradient, and the gradient times the normalised input, into `moments`
// and into the gradients of the norm's bias and weight. Given the moments over `global_rows`,
// `norm_backward` then takes the gradient back through the norm, in place. `batch_norm_backward`
// does both.
typedef struct NormBackwardArgs {
    Grid grid;
    void *gradient;
    const void *input;
    Norm norm;
    float *moments; // [2][width]
    float *bias_gradient, *weight_gradient;
    int global_rows;
} NormBackwardArgs;

// An interaction of a matrix, `bottom`, and `columns` features. Forward fills `output`
// [rows][width]. Backward takes its gradient to theirs. For `cat`, one feature without an
// index is a second matrix, and with no columns the rest of the output is left as it is.
typedef struct InteractArgs {
    Grid grid;
    int columns, dim;
    bool diagonal;
    Features features;
    const void *bottom; // [rows][bottom_width, padded]
    int bottom_width;   // 0 without that matrix
    void *output;
    const void *gradient;
    void *bottom_gradient;
    Mask masks[2]; // of the first and the second matrix
} InteractArgs;

// What turns a row's loss into its part of the batch's.
typedef struct Targets {
    const float *labels, *weight; // either may be NULL
    int label_pitch;
    float inverse_rows;
} Targets;

// An output layer of one or two logits, whose loss depends only on the log-odds of class 1. Scoring
// puts those in `results`. Training puts the losses there, and fills `logit_gradient`. The op
// `head_backward` takes that on to `gradient`.
typedef struct HeadArgs {
    Grid grid;
    const void *input;
    const float *weights, *bias; // [logits][width], [logits]
    int logits;
    Targets targets;
    bool training;
    float *results;       // [rows]
    void *logit_gradient; // [rows][8]
    void *gradient;
    bool accumulate; // adds to the gradient before the mask
    Mask mask;
} HeadArgs;

// The sum of an array, in a fixed order.
typedef struct TotalArgs {
    int count;
    const float *values;
    float *total;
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

#define MLP_OPS(OP)                           \
    OP(matmul, MatmulArgs)                    \
    OP(epilogue, EpilogueArgs)                \
    OP(layer_gradients, LayerGradientsArgs)   \
    OP(convert, ConvertArgs)                  \
    OP(activate, ActivateArgs)                \
    OP(moments, MomentsArgs)                  \
    OP(gradient_moments, NormBackwardArgs)    \
    OP(normalize, NormalizeArgs)              \
    OP(norm_backward, NormBackwardArgs)       \
    OP(batch_norm, BatchNormArgs)             \
    OP(batch_norm_backward, NormBackwardArgs) \
    OP(cat_forward, InteractArgs)             \
    OP(cat_backward, InteractArgs)            \
    OP(dot_forward, InteractArgs)             \
    OP(dot_backward, InteractArgs)            \
    OP(head, HeadArgs)                        \
    OP(head_backward, HeadArgs)               \
    OP(total, TotalArgs)                      \
    OP(softmax, SoftmaxArgs)                  \
    OP(class_scores, ClassScoresArgs)

typedef struct MlpOps {
    MLP_OPS(OP_FIELD)
} MlpOps;

extern const MlpOps mlp_cpu_ops, mlp_cuda_ops;
