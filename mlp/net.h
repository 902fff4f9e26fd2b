// The dense network: bottom MLP, interaction, top MLP and loss, with its weights and their update.
//
// A training step calls, in this order:
//
//   net_forward_bottom
//   net_train_top                      needs the features' vectors, and writes their gradient
//   net_backward(NET_TOP), net_all_reduce(NET_TOP)
//   net_backward(NET_BOTTOM), net_all_reduce(NET_BOTTOM)
//   net_measure, only for clipping
//   net_update
//
// and scoring calls net_forward_bottom and net_score. The two parts' backward passes may run side
// by side on different streams. All but net_all_reduce may run inside device_replay, with one graph
// for each NetBatch, unless net_communicates.
#pragma once

#include "optim/ops.h"
#include "runtime/device/features.h"
#include "runtime/ranks/collectives.h"

typedef struct Net Net;
typedef struct MlpOps MlpOps;

extern const MlpOps mlp_cpu_ops, mlp_cuda_ops;

enum { NET_MAX_DOT_FEATURES = 1024, NET_MAX_WIDTH = 1 << 20 };

typedef enum Interaction { INTERACTION_DOT, INTERACTION_CAT, INTERACTION_CROSS } Interaction;
typedef enum Loss { LOSS_SOFTMAX, LOSS_BCE } Loss;
typedef enum Split { SPLIT_BATCH, SPLIT_CLASS } Split;
typedef enum NetPart { NET_TOP, NET_BOTTOM } NetPart;

typedef enum DenseInit {
    DENSE_INIT_UNIFORM, // weights and biases within +-sqrt(1 / in), as torch.nn.Linear
    DENSE_INIT_DLRM,    // normal: weights of variance 2 / (in + out), biases of variance 1 / out
    DENSE_INIT_XAVIER,  // the same weights, and zero biases
} DenseInit;

// The network copies all of this.
typedef struct NetSpec {
    int dense;   // input values; with 0 there is no bottom MLP
    int columns; // embedded columns; at least 1
    int dim;
    const int *bottom, *top; // every width of the bottom MLP; the hidden widths of the top
    int bottom_count, top_count;
    Interaction interaction;
    bool dot_diagonal;
    int cross_layers, cross_rank; // rank 0 is full rank
    Loss loss;
    int classes;
    Split split;
    float dropout, bottom_dropout; // after the ReLU of the top's and the bottom's hidden layers
    bool batch_norm;               // before those ReLUs, over the whole batch
    DenseInit init;
    Precision precision; // never PRECISION_AUTO
    Optimizer optimizer;
    int batch_size; // over all ranks; each takes its share_begin part
    uint64_t seed;
} NetSpec;

// This rank's part of a batch, in device memory.
typedef struct NetBatch {
    int rows;            // may be 0
    int global_rows;     // over all ranks; at least 1
    const float *dense;  // [rows][dense], transformed
    const float *label;  // [rows]; in scoring it may be NULL
    const float *weight; // [rows], or NULL: the loss is the sum of weight x loss over global_rows
    Features features;
    Step *step; // in training; NULL in scoring
} NetBatch;

// A row's result with more than two classes. The label's fields are 0 without labels.
typedef struct ClassScore {
    int32_t predicted;  // the first class of the largest logit
    float probability;  // of that class
    float loss;         // -ln of the label's probability
    int32_t label_rank; // how many classes come before the label's, by logit and then by number
} ClassScore;

Net *net_create(Comm *comm, Device *device, const MlpOps *ops, const OptimOps *optim,
                const NetSpec *spec);
void net_destroy(Net *net);

// Whether the passes themselves are collective, as with batch norm on several ranks.
bool net_communicates(const Net *net);

void net_forward_bottom(Net *net, Stream *stream, const NetBatch *batch);

// Forward through the loss, and backward as far as the features.
void net_train_top(Net *net, Stream *stream, const NetBatch *batch);

// What remains to complete a part's weight gradients, and for the top step->loss. It overlaps
// with the tables' update.
void net_backward(Net *net, Stream *stream, const NetBatch *batch, NetPart part);

// Collective. ColumnSums a part's gradients over the ranks; does nothing unless comm->exchanging.
void net_all_reduce(Net *net, Stream *stream, NetPart part);

// Sets step->squared_norms[NORM_DENSE] so that its sum over the ranks is the squared norm.
void net_measure(Net *net, Stream *stream, Step *step);

void net_update(Net *net, Stream *stream, Step *step);

// Fills device memory with a result for each of this rank's rows: with two classes a float, the
// log-odds of class 1, and with more a ClassScore.
void net_score(Net *net, Stream *stream, const NetBatch *batch, void *scores);

// Collective, with the device idle. The name of a layer, such as "top/1", none of whose ReLUs was
// above zero for any row of the latest batch, of which this rank had `rows`; or NULL.
const char *net_dead_layer(Net *net, int rows);

// A named array of weights, as checkpoints hold it: row-major fp32 without padding. Layer K of
// `bottom` or `top` has weight and bias, and with batch norm norm_weight, norm_bias, norm_mean and
// norm_variance. One of `cross` has weight and bias, and at low rank `projection`, which comes
// first.
typedef struct NetTensor {
    char name[48];   // such as "top/0/weight"
    int64_t rows;    // of the whole tensor
    int64_t columns; // 0 for a vector of `rows` values
    bool sharded;    // each rank holds other rows; else all hold all
    int64_t first_row, held_rows;
    int state_count; // arrays of optimizer state, of the same shape; 0 for running statistics
} NetTensor;

int net_tensor_count(const Net *net);
const NetTensor *net_tensor(const Net *net, int index);

// Copies this rank's rows of a tensor to or from the host: `array` 0 is the weights, and 1 and 2
// are the optimizer's state. These wait for the device.
void net_read(Net *net, int index, int array, float *values);
void net_write(Net *net, int index, int array, const float *values);

// What a network would take on one of `ranks` ranks, without making it.
typedef struct NetFootprint {
    int64_t weights;          // of the whole model
    int64_t device_bytes;     // on one rank
    int64_t exchanged_values; // fp32 values that a rank all-reduces in a step
    int64_t gathered_values;  // that rank 0 holds on the host to save the largest tensor
} NetFootprint;

NetFootprint net_footprint(const NetSpec *spec, int ranks);

// The values that the interaction gives the top MLP.
int64_t net_interaction_width(const NetSpec *spec);
