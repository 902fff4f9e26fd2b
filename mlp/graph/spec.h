// What a network is made from, and what it is given.
#pragma once

#include "mlp/ops/ops.h"
#include "runtime/base/names.h"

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

enum { MOST_ATTENDED = 16 };

// The bags that are pooled by attention, and the column that is the query of each.
typedef struct Attended {
    Names histories, queries;
} Attended;

// Which items a position's next item competes with.
typedef enum Sampling { SAMPLING_POSITION, SAMPLING_BATCH, SAMPLING_NONE } Sampling;

// The keys of the config's `model` section, apart from the task's.
typedef struct ModelSpec {
    int name; // its place in the table of models
    int embedding_dim;
    int first_order_width; // a weight for each logit of the tasks, up to a limit
    Widths bottom_mlp, top_mlp;
    Interaction interaction;
    bool dot_diagonal;
    int cross_layers, cross_rank; // rank 0 is full rank
    double dropout, bottom_dropout;
    bool batch_norm;
    DenseInit initializer;
    // FinalMLP and FinalNet have a second stream beside `top_mlp`.
    Widths second_mlp, gate_mlp;
    double second_dropout;
    Names gate_columns, second_gate_columns;
    int heads;
    // MMoE and PLE:
    Widths expert_mlp;
    int experts, task_experts, levels;
    int max_length; // of a history, whose newest ids are kept
    Attended attention;
    Widths attention_mlp;
    // HSTU, which has `heads` too:
    int layers;
    char *times; // the column of the items' times, or NULL
    Sampling sampling;
    int negatives, candidates;
    double temperature;
} ModelSpec;

typedef enum Loss { LOSS_SOFTMAX, LOSS_BCE, LOSS_MSE, LOSS_NEXT_ITEM } Loss;
typedef enum Split { SPLIT_BATCH, SPLIT_CLASS } Split;

// What is predicted. Its kind, in app/task, gives the rule for its labels, its outputs and its
// metrics.
typedef struct Task {
    const char *name; // NULL in a config without `tasks`
    int label;        // its column among a row's labels
    Loss loss;
    double weight; // of its loss
    int classes;
    Split split; // how ranks share the output layer
    int top_k;
    int width;           // of the vectors that items are ranked by
    double logit_offset; // which scoring adds to the log-odds
} Task;

// Scores are floats: a regression's value, the log-odds of class 1 or, with more classes, as
// SCORE_CLASS begins. For the next item they are the last position's output, of length 1.
static inline int task_score_columns(const Task *task) {
    return task->loss == LOSS_NEXT_ITEM ? task->width : task->classes > 2 ? CLASS_SCORE_COLUMNS : 1;
}

// Of the first `count` tasks together.
static inline int tasks_score_columns(const Task *tasks, int count) {
    int columns = 0;
    for (int i = 0; i < count; i++) {
        columns += task_score_columns(&tasks[i]);
    }
    return columns;
}

// Embedded columns whose vectors arrive together, as one Features.
typedef struct FeatureGroup {
    int fields, width; // there are no fields if its columns are all histories
} FeatureGroup;

// An embedded column. Its vector has `dim` values, and behind them the model's ExtraParts.
typedef struct NetColumn {
    const char *name;
    int dim;
    int group, field; // within a group, fields keep the columns' order
    bool is_history;  // a bag that is not pooled; `field` is then its number among the histories
    int query;        // of a history that model.attention names: that column's number
    // Only where weights pass between graphs:
    bool is_zero;     // all its vectors start at zero
    bool is_replaced; // the other graph's column of this name is another
} NetColumn;

// What a model keeps in a column's rows besides the embedding, such as a first-order weight.
typedef struct ExtraParts {
    int count, width;
} ExtraParts;

// What it points at must outlive the network.
typedef struct NetSpec {
    ModelSpec model;
    const Task *tasks;
    int task_count;    // at least 1
    int dense;         // input values; there may be none
    Names dense_names; // may be left empty
    const NetColumn *columns;
    const FeatureGroup *groups;
    int column_count, group_count; // at least 1
    bool only_bags;                // in one group, so that the features can have a lead
    Precision precision;           // never PRECISION_AUTO
    Optimizer optimizer;
    int batch_size; // over all ranks; each takes its share_begin part
    uint64_t seed;
    // Fails for a model that cannot be built, given the config's key that is at fault.
    void (*refuse)(const void *context, const char *key, const char *cause);
    const void *context;
} NetSpec;

// A history column of a batch. Its tokens lie row after row, the oldest first, and then comes
// padding up to NetBatch.tokens. Padding has no vector, and its gradient is not read.
typedef struct PackedHistory {
    const int32_t *offsets; // [rows + 1]: where a row's tokens begin
    const int32_t *rows;    // [tokens]: whose token it is, or -1 for padding
    Features features;      // of one column, with a row for each token
} PackedHistory;

// The lists of a model that predicts the next item, in NetBatch.histories. The last two serve
// training alone, and have only features: each token's next item, and the items to draw from.
enum { LIST_INPUTS, LIST_TARGETS, LIST_CANDIDATES, NEXT_ITEM_LISTS };

// What a batch of that model has besides.
typedef struct NextItems {
    const int64_t *times, *next_times; // [tokens]: of a token and of its next item; or NULL
    const int32_t *last_tokens;        // in scoring, [rows]: -1 for a row without any
    // In training:
    const int32_t *row_numbers; // [rows]: their places in the whole batch
    const float *loss_scale;    // 1 over the tokens of all ranks
    int candidates;             // the same in every step
} NextItems;

// The most candidates of a step.
static inline int model_candidates(const ModelSpec *spec) {
    return spec->sampling == SAMPLING_BATCH ? spec->negatives : spec->candidates;
}

// This rank's part of a batch, in device memory.
typedef struct NetBatch {
    int rows;            // may be 0
    int global_rows;     // over all ranks; at least 1
    const float *dense;  // [rows][dense], transformed
    const float *labels; // [rows][label_count], with NaN for none; may be NULL in scoring
    int label_count;
    const float *weight; // [rows], or NULL: the loss is the sum of weight x loss over global_rows
    const Features *features; // [group_count]
    const PackedHistory *histories;
    int tokens; // of each history, with the padding; at most the graph's max_tokens
    NextItems next;
    Step *step;         // in training
    float *task_losses; // in training with named tasks: their parts of step->loss; else NULL
    float *scores;      // in scoring: task after task, each [rows][task_score_columns]
} NetBatch;
