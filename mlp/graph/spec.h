// What a network is made from, and what it is given.
#pragma once

#include "mlp/ops/ops.h"

typedef struct Widths {
    int *items;
    int count;
} Widths;

typedef enum Interaction { INTERACTION_DOT, INTERACTION_CAT, INTERACTION_CROSS } Interaction;

typedef enum DenseInit {
    DENSE_INIT_UNIFORM, // weights and biases within +-sqrt(1 / in), as torch.nn.Linear
    DENSE_INIT_DLRM,    // normal: weights of variance 2 / (in + out), biases of variance 1 / out
    DENSE_INIT_XAVIER,  // the same weights, and zero biases
} DenseInit;

// The keys of the config's `model` section, apart from the task's.
typedef struct ModelSpec {
    int name; // its place in the table of models
    int embedding_dim;
    Widths bottom_mlp, top_mlp;
    Interaction interaction;
    bool dot_diagonal;
    int cross_layers, cross_rank; // rank 0 is full rank
    double dropout, bottom_dropout;
    bool batch_norm;
    DenseInit initializer;
} ModelSpec;

typedef enum Loss { LOSS_SOFTMAX, LOSS_BCE } Loss;
typedef enum Split { SPLIT_BATCH, SPLIT_CLASS } Split;

// What is predicted. Its kind, in app/task, gives the rule for its labels, its outputs and its
// metrics.
typedef struct Task {
    int label; // its column among a row's labels
    Loss loss;
    int classes;
    Split split; // how ranks share the output layer
    int top_k;
    double logit_offset; // which scoring adds to the log-odds
} Task;

// Scores are floats: the log-odds of class 1 or, with more classes, as SCORE_CLASS begins.
static inline int task_score_columns(const Task *task) {
    return task->classes > 2 ? CLASS_SCORE_COLUMNS : 1;
}

typedef struct NetSpec {
    ModelSpec model; // its widths must outlive the network
    Task task;
    int dense;           // input values; there may be none
    int columns;         // embedded columns; at least 1
    bool only_bags;      // so that the features can have a lead
    Precision precision; // never PRECISION_AUTO
    Optimizer optimizer;
    int batch_size; // over all ranks; each takes its share_begin part
    uint64_t seed;
    // Fails for a model that cannot be built, given the config's key that is at fault.
    void (*refuse)(const void *context, const char *key, const char *cause);
    const void *context;
} NetSpec;

// This rank's part of a batch, in device memory.
typedef struct NetBatch {
    int rows;            // may be 0
    int global_rows;     // over all ranks; at least 1
    const float *dense;  // [rows][dense], transformed
    const float *labels; // [rows][label_count]; in scoring there may be none
    int label_count;
    const float *weight; // [rows], or NULL: the loss is the sum of weight x loss over global_rows
    Features features;
    Step *step;    // in training
    float *scores; // in scoring: [rows][task_score_columns]
} NetBatch;
