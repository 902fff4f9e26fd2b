// y = x W^T + b, which several nodes are made of.
#pragma once

#include "mlp/graph/pass.h"

typedef struct Linear {
    int in, out;                        // padded
    const Tensor *weight, *bias;        // one may be NULL
    bool sparse_input, sparse_gradient; // x and the gradient of y, as MatmulArgs has it
    bool bias_cancels;                  // as before batch norm, so that its gradient stays zero
    float *discarded;                   // without a weight: where its gradient would go
} Linear;

// `shape` is that of the weights, LAYER/LEAF. linear_add_bias adds LAYER/bias.
Linear linear_add(Graph *graph, const char *layer, const char *leaf, Tensor shape, DenseInit init);
void linear_add_bias(Graph *graph, Linear *linear, const char *layer, DenseInit init);

// A layer without an input, and so without weights.
void linear_add_bias_alone(Graph *graph, Linear *linear, const char *layer, Tensor shape);

// A tensor's values, or their rounded copy; NULL for NULL.
const void *tensor_values_as(const Pass *pass, const Tensor *tensor, Type type);

// These describe products of the batch's rows, which a caller may adjust and then run.
MatmulArgs linear_forward(const Pass *pass, const Linear *linear, const void *x, void *y,
                          Type type);
MatmulArgs linear_backward(const Pass *pass, const Linear *linear, const void *dy, void *dx);
MatmulArgs linear_backward_to(const Pass *pass, const Linear *linear, const void *dy,
                              const NodeInput *input);

void matmul_run(const Pass *pass, MatmulArgs args); // also with no rows

// Products that follow one another go into a chain, which starts as {0}. It must run, and is then
// empty again, before any other op needs their results.
void chain_add(const Pass *pass, MatmulChainArgs *chain, MatmulArgs args);
void chain_run(const Pass *pass, MatmulChainArgs *chain);

// The gradients of the weights and the bias, over `rows` rows.
void linear_gradients(const Pass *pass, const Linear *linear, int rows, const void *x,
                      const void *dy);
