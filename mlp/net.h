// The dense network. A Net has the weights, and a NetSession what one stream of batches needs
// besides. Both belong to the scope in which they are made.
//
// A training step calls pass_forward for each phase, and then for the late and the early one
// pass_backward, pass_weight_gradients and net_all_reduce; it ends with net_update and needs a
// pass_total_loss. The late pass_backward writes the features' gradient, and what follows it may
// run on two streams, a phase on each. All but net_all_reduce may run inside device_replay, unless
// net_communicates.
#pragma once

#include "mlp/graph/pass.h"
#include "mlp/models/models.h"
#include "optim/ops.h"

typedef struct Net {
    const Graph *graph; // without buffers
    Weights weights;
} Net;

extern const ModelKind *const net_models[MODEL_COUNT];

Graph *net_build(const NetSpec *spec, int rank, int ranks); // only the description
Net net_create(const Comm *comm, Device *device, const NetSpec *spec);

// Sets what follows from the tasks: first_order_width, and the width of the model `linear`.
void net_complete_model(ModelSpec *spec, const Task *tasks, int task_count);

// The parts that the model needs behind a column's embedding of width `dim`. A row may have more.
ExtraParts net_extra_parts(const ModelSpec *spec, const char *column, int dim);

// Suits a regression's fresh head to the training labels. It starts at their mean, and its unit is
// the power of ten nearest to their deviation, so that one rate serves labels of any scale.
void net_fit_label(const Net *net, int task, double mean, double deviation);

// The nodes in their order, each with its kind, the numbers of its inputs, and its layers.
Json *net_describe(const Net *net);

// What a network would take on one of `ranks` ranks, without making it.
typedef struct NetFootprint {
    int64_t weights;          // of the whole model
    int64_t device_bytes;     // on one rank, in training
    int64_t scoring_bytes;    // of a session that only scores
    int64_t exchanged_values; // fp32 values that a rank all-reduces in a step
    int64_t gathered_values;  // that rank 0 holds on the host to save the largest tensor
    int lead;                 // that it needs, as Features has it
} NetFootprint;

NetFootprint net_footprint(const NetSpec *spec, int ranks);

typedef struct NetSession {
    Pass pass; // without a stream and a batch
    const OptimOps *optim;
} NetSession;

NetSession net_open_session(const Net *net, Comm *comm, Device *device, const MlpOps *ops,
                            const OptimOps *optim, bool trains);

// On one rank, for up to `rows` rows, whatever the network's batch size.
NetSession net_open_scoring_session(const Net *net, Comm *comm, Device *device, const MlpOps *ops,
                                    int rows);

// Whether the passes themselves are collective on several ranks, as with batch norm.
bool net_communicates(const NetSession *session);

// The pass of a batch, for pass_forward, pass_backward and pass_weight_gradients.
Pass net_pass(const NetSession *session, Stream *stream, const NetBatch *batch, bool training);

// Collective. Sums a phase's gradients over the ranks.
void net_all_reduce(const NetSession *session, Stream *stream, Phase phase);

// Sets step->squared_norms[NORM_DENSE] so that its sum over the ranks is the squared norm.
void net_gradient_norm(const NetSession *session, Stream *stream, Step *step);

// Gradients that are neither summed over ranks nor clipped need not wait: pass_weight_gradients may
// be given the late phase's update, and net_update then does only the early one's.
DenseUpdateArgs net_late_update(const NetSession *session, Step *step);
void net_update(const NetSession *session, Stream *stream, Step *step, bool only_early);

// Collective, with the device idle. The name of a layer, such as "top/1", none of whose ReLUs was
// above zero for any row of the latest batch, of which this rank had `rows`; or NULL.
const char *net_dead_layer(const NetSession *session, int rows);
