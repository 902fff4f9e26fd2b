// The network's ops. Matrices are row-major, with widths padded by zeros to a multiple of 8.
#pragma once

#include "mlp/ops/attention.h"
#include "mlp/ops/history.h"
#include "mlp/ops/hstu.h"
#include "optim/ops.h"
#include "runtime/device/device.h"
#include "runtime/device/features.h"

enum { NET_MAX_DOT_FEATURES = 1024, NET_MAX_WIDTH = 1 << 20 };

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
    bool relu; // after a product, it needs `bias`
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
    // For scoring, where the CPU gives a row the same bits whatever rows come with it. `b_panels`
    // is what mlp_cpu_pack has made of b, or NULL.
    bool scoring;
    const float *b_panels;
} MatmulArgs;

enum { MOST_CHAINED = 6 };

// Products of the same `m`, in order. A row of one may read or overwrite that row of an earlier
// one's matrices, and no other, so a GPU may start on it while the earlier ones finish other rows.
typedef struct MatmulChainArgs {
    int count; // above 0
    MatmulArgs products[MOST_CHAINED];
} MatmulChainArgs;

// weights [out][in] = dy^T x, and bias [out] = the sums of dy's columns, unless it is NULL.
typedef struct LayerGradient {
    int in, out;
    const void *x, *dy; // [rows][in] and [rows][out], in the precision's type
    bool dy_sparse;     // as MatmulArgs.a_sparse
    float *weights, *bias;
} LayerGradient;

enum { MOST_LAYER_GRADIENTS = 12 };

// Each tensor of the flat vector is padded to so many values: 256 bytes in bf16, as cuBLAS expects.
enum { TENSOR_ALIGNMENT = 128 };

// The gradients of several linear layers, which a GPU may compute side by side.
typedef struct LayerGradientsArgs {
    int rows, count; // with any layers, there are rows
    Precision precision;
    bool beside_rows; // the tables' update runs meanwhile, and needs a part of the device
    LayerGradient layers[MOST_LAYER_GRADIENTS];
    // Follows, unless its count is 0. The gradients in its range are then undefined, since a GPU
    // may apply them without storing them.
    DenseUpdateArgs update;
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

// Copies values between places in a row. The grid is the part of `to` from column `first` on.
typedef struct SelectArgs {
    Grid grid;
    FieldVectors from;
    // For the `mapped` columns from `map_first` on, both multiples of 8: field x stride + the place
    // in its vector. -1 gives zero, as do the other columns.
    const int32_t *map;
    int map_first, mapped;
    CellDestination to; // [rows][pitch]
    int first, pitch;
} SelectArgs;

// Sums a row's vectors into `output`. Each of the first `pairs` columns gets the sum of the
// products of all pairs of fields instead, as in a factorization machine.
typedef struct FmArgs {
    Grid grid;
    FieldVectors input;
    int pairs;
    void *output;
    const void *gradient;
    CellDestination to; // [rows][fields][width]
} FmArgs;

// output = a b, element by element, or as a gate a 2 sigmoid(b).
typedef struct MultiplyArgs {
    Grid grid;
    const void *a, *b;
    bool gate;
    void *output;
    const void *gradient;
    CellDestination to[2];
} MultiplyArgs;

// With a row of `input` as [a, g], each `half` wide, output = [a, a g]. With a `gradient`, which is
// that of the result, `output` gets the input's.
typedef struct SelfProductArgs {
    Grid grid;
    int half;
    const void *input, *gradient;
    void *output;
} SelfProductArgs;

enum { MOST_EXPERTS = 64 };

// output = the sum of the experts, weighted by the softmax of `gate`. `mixture_backward` gives the
// experts' gradients, and `mixture_gate` the gate's.
typedef struct MixtureArgs {
    Grid grid;
    int count;
    const void *gate; // [rows][count]
    void *output, *gate_gradient;
    const void *gradient;
    const void *experts[MOST_EXPERTS];
    CellDestination to[MOST_EXPERTS];
} MixtureArgs;

// What turns a row's loss into its part of the batch's.
typedef struct Targets {
    const float *labels, *weight; // either may be NULL; a label of NaN gives no loss
    int label_pitch;
    float scale; // the task's weight over the batch's rows
} Targets;

// An output layer of one or two logits, whose loss depends on one number z: the log-odds of class
// 1, or a regression's value in its unit. Scoring puts z, or that value, in `results`. Training
// puts the losses there, and fills `logit_gradient`. It also takes that on to `to`, unless that
// accumulates, which is left to the op `head_backward`.
typedef struct HeadArgs {
    Grid grid;
    const void *input;
    const float *weights, *bias; // [logits][width], [logits]; there may be no bias
    int logits;
    const float *unit; // of a regression; else NULL
    // [rows], or NULL: the z of another layer, which is added. With `mean`, the loss is that of the
    // mean of the two, and of each against that mean's prediction.
    const float *other;
    bool mean;
    Targets targets;
    bool training;
    float *results;                        // [rows]
    void *logit_gradient, *other_gradient; // [rows][8]; the latter only with `mean`
    CellDestination to;
} HeadArgs;

// The sum of an array, in a fixed order.
typedef struct TotalArgs {
    int count;
    const float *values;
    float *total;
    bool accumulate; // adds it to the total
    float *part;     // gets the sum alone, or is NULL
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

#define MLP_OPS(OP)                              \
    OP(matmul, MatmulArgs)                       \
    OP(matmul_chain, MatmulChainArgs)            \
    OP(epilogue, EpilogueArgs)                   \
    OP(layer_gradients, LayerGradientsArgs)      \
    OP(convert, ConvertArgs)                     \
    OP(activate, ActivateArgs)                   \
    OP(moments, MomentsArgs)                     \
    OP(gradient_moments, NormBackwardArgs)       \
    OP(normalize, NormalizeArgs)                 \
    OP(norm_backward, NormBackwardArgs)          \
    OP(batch_norm, BatchNormArgs)                \
    OP(batch_norm_backward, NormBackwardArgs)    \
    OP(cat_forward, InteractArgs)                \
    OP(cat_backward, InteractArgs)               \
    OP(dot_forward, InteractArgs)                \
    OP(dot_backward, InteractArgs)               \
    OP(attention, AttentionArgs)                 \
    OP(attention_backward, AttentionArgs)        \
    OP(select_columns, SelectArgs)               \
    OP(fm_forward, FmArgs)                       \
    OP(fm_backward, FmArgs)                      \
    OP(multiply, MultiplyArgs)                   \
    OP(multiply_backward, MultiplyArgs)          \
    OP(self_product, SelfProductArgs)            \
    OP(mixture, MixtureArgs)                     \
    OP(mixture_backward, MixtureArgs)            \
    OP(mixture_gate, MixtureArgs)                \
    OP(history_pairs, HistoryPairsArgs)          \
    OP(history_pairs_backward, HistoryPairsArgs) \
    OP(history_query_backward, HistoryPairsArgs) \
    OP(history_softmax, HistoryPoolArgs)         \
    OP(history_pool, HistoryPoolArgs)            \
    OP(history_pool_backward, HistoryPoolArgs)   \
    OP(history_score_backward, HistoryPoolArgs)  \
    HSTU_OPS(OP)                                 \
    OP(head, HeadArgs)                           \
    OP(head_backward, HeadArgs)                  \
    OP(total, TotalArgs)                         \
    OP(softmax, SoftmaxArgs)                     \
    OP(class_scores, ClassScoresArgs)

typedef struct MlpOps {
    MLP_OPS(OP_FIELD)
} MlpOps;

extern const MlpOps mlp_cpu_ops, mlp_cuda_ops;

void mlp_cuda_load_libraries(void); // which its first product would otherwise wait for

// Weights [n][k] of fp32 in the order in which the CPU reads them when it scores. The first gives
// the number of floats, or 0 if this CPU has no use for them.
int64_t mlp_cpu_packed_count(int n, int k);
void mlp_cpu_pack(float *panels, const float *weights, int n, int k);
