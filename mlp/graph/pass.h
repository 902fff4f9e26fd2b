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
    LayerGradientsArgs *layer_gradients; // those that pass_weight_gradients has yet to run
};

void pass_forward(const Pass *pass, Phase phase);
void pass_backward(const Pass *pass, Phase phase);
void pass_weight_gradients(const Pass *pass, Phase phase);
void pass_total_loss(const Pass *pass); // at any time after the forward pass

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

// What that writer applies to the gradient, as far as its kind's Delivery goes.
Epilogue input_epilogue(const NodeInput *input);

// For weight_gradients. The layers of a phase are collected, and computed in few ops.
void pass_add_layer_gradient(const Pass *pass, int rows, LayerGradient layer);
