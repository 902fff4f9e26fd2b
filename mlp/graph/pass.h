// One batch's way through a graph.
#pragma once

#include "mlp/graph/weights.h"
#include "runtime/ranks/collectives.h"

struct Pass {
    const Graph *graph;
    const Weights *weights;
    float *gradient; // of the flat vector
    const MlpOps *ops;
    Comm *comm;
    Stream *stream;
    const NetBatch *batch;
    bool training;
};

void pass_forward(const Pass *pass, Phase phase);
void pass_backward(const Pass *pass, Phase phase);
void pass_weight_gradients(const Pass *pass, Phase phase);

// The rest is for the nodes.

static inline Grid pass_grid(const Pass *pass, int width) {
    return (Grid){.rows = pass->batch->rows, .width = padded(width), .type = pass->graph->type};
}

// These two give NULL for NULL.
float *tensor_values(const Pass *pass, const Tensor *tensor);
float *tensor_gradient(const Pass *pass, const Tensor *tensor);

// Where a node writes the gradient of an input.
static inline void *input_gradient(const NodeInput *input) {
    return input->own_gradient ? input->own_gradient : input->value->gradient;
}

// The input's gradient, and its mask where this writer applies that.
ReluBackwardArgs input_mask(const Pass *pass, const NodeInput *input);
