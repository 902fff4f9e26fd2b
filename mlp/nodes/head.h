// What the two kinds of head share. Heads are added in the order of their tasks.
#pragma once

#include "mlp/nodes/linear.h"

// `shape` lacks the columns.
Linear head_add_layer(Graph *graph, const char *layer, const Value *x, Tensor shape);

Targets head_targets(const Task *task, const Pass *pass);
float *head_scores(const Task *task, const Pass *pass);

// Adds the losses of this rank's rows to the step's.
void head_add_loss(const Task *task, const Pass *pass, const float *losses);

void softmax_head_add(Graph *graph, const Task *task, Value *x, const char *layer);

// Where a session's scoring leaves the logits of this rank's classes, in device memory.
typedef struct HeadLogits {
    float *values; // [rows][pitch]
    int pitch, first_class, classes;
    bool split; // the rows are those of all ranks
} HeadLogits;

HeadLogits softmax_head_logits(const Graph *graph); // which ends with such a head

// If the node is this regression's head, sets its unit and its biases.
void head_fit(const Node *node, const Weights *weights, const Task *task, float unit, float bias);
