// The nodes that models are built from. Each function adds one, and returns its output.
#pragma once

#include "mlp/graph/graph.h"

Value *net_dense(Graph *graph);               // the dense columns, or NULL if there are none
Value *net_features(Graph *graph, int group); // whole rows; mlp/models/parts.h takes them apart
Value *net_history(Graph *graph, int column); // the same of a history, as one field for each token
const PackedHistory *pass_history(const Pass *pass, const Value *history); // where its tokens lie

// Linear layers NAME/0, NAME/1... with a ReLU after each.
typedef struct MlpSpec {
    const char *name;
    Widths widths;
    double dropout;
    bool batch_norm;
    bool plain_end;    // the last layer has neither dropout nor batch norm
    bool self_product; // a layer halves W x + b into a and g, and goes on with [a, a g]
} MlpSpec;

// Without an input or without layers, it adds nothing and returns `x`.
Value *net_mlp(Graph *graph, Value *x, MlpSpec spec);

// W x + b, for each field of `x` if it has any.
typedef struct AffineSpec {
    const char *name;
    int width;
    bool no_bias;
    int blocks;        // above 1, each of so many slices of the output reads only its slice of `x`
    const Value *like; // a value with a column for each of the output's, or NULL
} AffineSpec;

Value *net_affine(Graph *graph, Value *x, AffineSpec spec);
Value *net_vector(Graph *graph, const char *name, int width); // learned, and the same in each row

// A matrix `a`, which may be NULL, and then a matrix or fields with an index.
Value *net_concat(Graph *graph, Value *a, Value *b);

// Columns of values, counted through all fields of a row. {0} is empty.
typedef struct Selection {
    struct SelectedColumn {
        Value *value;
        int column;
    } * columns;
    int count;
} Selection;

void selection_add(const Graph *graph, Selection *selection, Value *value, int first, int count);

// The columns side by side, each at most once, as a matrix or as `fields` of equal width.
Value *net_select(Graph *graph, const Selection *selection, int fields);

// The matrix `bottom`, which may be NULL, and then the products of all pairs among it and the
// fields, which need an index.
Value *net_dot(Graph *graph, Value *bottom, Value *features, bool diagonal);

// The sum of the fields, but in the first `pairs` columns that of the products of all their pairs.
Value *net_fm(Graph *graph, Value *fields, int pairs);

// DCNv2's layers NAME/0, NAME/1...: x = x0 (W x + b) + x. With a rank above 0, W has two factors.
Value *net_cross(Graph *graph, Value *x0, const char *name, int layers, int rank);

Value *net_multiply(Graph *graph, Value *a, Value *b); // element by element
Value *net_gate(Graph *graph, Value *a, Value *b);     // a times 2 sigmoid(b)

// The sum of the experts, weighted by the softmax of `gate`, which nothing else may read.
Value *net_mixture(Graph *graph, Value *gate, Value *const *experts);

// DIN's attention. For each token h of a history, with its row's query q: [q, h, q - h, q h], where
// h is cut to the width of q.
Value *net_history_pairs(Graph *graph, Value *queries, Value *history);
// For each row, the sum of its tokens, weighted by the softmax of their scores; or zeros.
Value *net_history_pool(Graph *graph, Value *scores, Value *history);

// HSTU's three parts, which read a history. Its input is dropout(sqrt(d) E[id] + P[position]), and
// its head has the softmax of each token's next item.
Value *net_positions(Graph *graph, Value *history, const char *name);
Value *net_hstu_layer(Graph *graph, Value *x, const char *name);
void net_item_head(Graph *graph, const Task *task, Value *x);

// A task's output layer and its loss. Only a task of one score takes `terms` or `second`.
typedef struct HeadSpec {
    const char *layer, *second_layer;
    Value *hidden; // may be NULL beside `terms`
    Value *terms;  // whose columns are added to the logit as they are; or NULL
    Value *second; // another stream, with an output layer of its own; the logit is their mean
} HeadSpec;

void net_head(Graph *graph, const Task *task, HeadSpec spec);
