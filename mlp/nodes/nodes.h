// The nodes that models are built from. Each function adds one, and returns its output.
#pragma once

#include "mlp/graph/graph.h"

Value *net_dense(Graph *graph);    // the dense columns, or NULL if there are none
Value *net_features(Graph *graph); // the embedded columns

// Linear layers NAME/0, NAME/1... with a ReLU after each.
typedef struct MlpSpec {
    const char *name;
    Widths widths;
    double dropout;
    bool batch_norm;
    bool plain_end; // the last layer has neither dropout nor batch norm
} MlpSpec;

// Without an input or without layers, it adds nothing and returns `x`.
Value *net_mlp(Graph *graph, Value *x, MlpSpec spec);

// A matrix `a`, which may be NULL, and then a matrix or the features.
Value *net_concat(Graph *graph, Value *a, Value *b);

// The matrix `bottom`, which may be NULL, and then the products of all pairs among it and the
// features.
Value *net_dot(Graph *graph, Value *bottom, Value *features, bool diagonal);

// DCNv2's layers NAME/0, NAME/1...: x = x0 (W x + b) + x. With a rank above 0, W has two factors.
Value *net_cross(Graph *graph, Value *x0, const char *name, int layers, int rank);

// The output layer NAME/number, with the task's loss.
void net_head(Graph *graph, Value *x, const Task *task, const char *name, int number);
