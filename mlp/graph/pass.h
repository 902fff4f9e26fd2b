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
    int samples; // for a node: the batch's rows, also where it gets a row for each token
    bool training;
    LayerGradientsArgs *layer_gradients; // those that pass_weight_gradients has yet to run
};

void pass_forward(const Pass *pass, Phase phase);
void pass_backward(const Pass *pass, Phase phase);
void pass_weight_gradients(const Pass *pass, Phase phase, DenseUpdateArgs then); // which may be {0}
void pass_total_loss(const Pass *pass); // at any time after the forward pass

// The rest is for the nodes.

static inline Grid pass_grid(const Pass *pass, int width) {
    return (Grid){.rows = pass->batch->rows, .width = padded(width), .type = pass->graph->type};
}

// A row for each field, of a value without an index.
static inline Grid value_grid(const Pass *pass, const Value *value) {
    Grid grid = pass_grid(pass, value->width);
    grid.rows *= MAX(value->fields, 1);
    return grid;
}

static inline FieldVectors value_vectors(const Value *value) {
    return (FieldVectors){.values = value->data,
                          .index = value->index,
                          .fields = MAX(value->fields, 1),
                          .stride = padded(value->width)};
}

// Of the first history, with the random numbers of `seed`.
static inline TokenPlaces pass_token_places(const Pass *pass, uint64_t seed) {
    const NetBatch *batch = pass->batch;
    return (TokenPlaces){.offsets = batch->histories->offsets,
                         .rows = batch->histories->rows,
                         .row_numbers = batch->next.row_numbers,
                         .seed = seed,
                         .step = batch->step};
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

// Both in one, for a kind with DELIVERY_ADDS.
CellDestination input_destination(const NodeInput *input);

// For weight_gradients. The layers of a phase are collected, and computed in few ops.
void pass_add_layer_gradient(const Pass *pass, int rows, LayerGradient layer);
void pass_run_layer_gradients(const Pass *pass); // for a node that goes on with the result
