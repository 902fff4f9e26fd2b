// A network as a list of nodes. A model's builder adds them, and graph_finish then decides for all
// models how gradients are summed and masked, and what runs while the embedding rows arrive.
#pragma once

#include "mlp/graph/origins.h"
#include "runtime/base/json.h"

typedef struct Node Node;
typedef struct Pass Pass;

// Early nodes need no embedding. They run while the rows arrive, and their backward pass runs
// beside the late nodes' weight gradients.
typedef enum Phase { PHASE_EARLY, PHASE_LATE } Phase;

typedef enum Filling { FILL_ZEROS, FILL_ONES, FILL_UNIFORM, FILL_NORMAL } Filling;

// A named array of weights. Checkpoints hold it as row-major fp32, and the device pads it with
// zeros.
typedef struct Tensor {
    char name[160];  // such as "top/0/weight"
    int64_t rows;    // of the whole tensor
    int64_t columns; // 0 for a vector of `rows` values
    int parts;       // above 1, the rows are in so many equal parts, and the device pads each
    bool sharded;    // each rank holds other rows; else all hold all
    int64_t first_row, held_rows;
    bool running;    // a statistic, which no optimizer updates
    int state_count; // arrays of optimizer state, of the same shape
    Filling filling;
    float scale;
    int zero_columns; // so many of the first start at zero
    // What it means. Without `input` or `row_origins`, their number is a setting of the model.
    uint64_t label;
    const Value *input;              // that its columns multiply
    const ColumnOrigin *row_origins; // [rows]
    const struct Tensor *bias_of;    // the weights of a bias's layer
    const Node *node;
    int number;
    int64_t offset; // in the flat vector, or among the running statistics
} Tensor;

// A node's use of a value, with the way in which its backward pass delivers the gradient.
typedef struct NodeInput {
    struct Value *value;
    bool wanted;         // else nothing learns from this gradient
    bool adds, finishes; // it adds to the value's gradient; it then applies the value's epilogue
    void *own_gradient;  // where it writes instead, if its kind cannot add
    struct NodeInput *next_addend;
} NodeInput;

// A matrix [rows][width] or, with `fields`, [rows][fields][width]. The width is padded to a
// multiple of 8.
typedef struct Value {
    int width, fields;
    const int32_t
        *index; // through which the fields are read, as the embedded features are; or NULL
    void *data, *gradient;
    const Node *node;      // that makes it
    ColumnOrigin *origins; // of each column, through all fields
    const Tensor *vector;  // that each of its rows is, or NULL

    // Its mask, if it has passed a ReLU: the name of that layer, and its dropout.
    const char *relu_layer;
    float dropout;
    uint8_t *fired; // as Epilogue has it, or NULL

    int writers;         // of its gradient
    NodeInput *finisher; // the writer that applies its epilogue, or NULL
    NodeInput *addends;  // the writers that have a gradient of their own
} Value;

// What a backward pass can do with an input's gradient. Each includes those before it.
typedef enum Delivery {
    DELIVERY_STORES,
    DELIVERY_MASKS,
    DELIVERY_ADDS,
    DELIVERY_PRODUCT, // it is a product's result, and so takes any epilogue
} Delivery;

typedef struct NodeKind {
    const char *name; // in an export
    void (*forward)(const Node *, const Pass *);
    void (*backward)(const Node *, const Pass *);         // to its inputs: the critical path
    void (*weight_gradients)(const Node *, const Pass *); // runs beside the tables' update
    void (*total_loss)(const Node *, const Pass *);       // a head's: sets the step's loss
    void (*describe)(const Node *, Json *);               // adds its settings to an export's entry
    bool embeds;                                          // it brings the embedded features
    Delivery delivery;
    // The products with its output's gradient that its backward pass begins with, as an epilogue
    // for the writer of that gradient. They go to buffers of the node's own.
    Epilogue (*gradient_epilogue)(const Node *);
} NodeKind;

// Each kind of node is a struct that begins with this one.
struct Node {
    const NodeKind *kind;
    NodeInput *inputs; // at least two, of which those with a value count
    int input_count;
    Value *output; // NULL for a head
    Phase phase;
    bool learns; // it, or a node before it, has weights
    // Its matrices have a row for each token, and its passes get a batch of so many rows. A node
    // takes this from its inputs, and may change it before it adds anything.
    bool per_token;
    int number;
};

typedef struct BufferRequest {
    void *pointer; // the address of the pointer that gets it
    int64_t bytes;
    bool for_training;
    const void *contents; // that it starts with, or NULL for zeros
    bool counts_up;       // it starts as the int32_t values 0, 1, 2...
} BufferRequest;

typedef struct Graph {
    NetSpec spec;
    Type type; // of the activations
    int rank, ranks, max_rows, max_tokens;
    Node **nodes; // the early ones first
    Tensor **tensors;
    Value **values;
    Value **features; // of each group, once a node has read it
    Value **attended; // of each column: its history pooled by attention, once a node has read it
    bool *summed;     // of each column: whether a node adds it to others, with no weight between
    struct ColumnLayer {
        const char *name;
        uint64_t label;
    } * column_layers;
    BufferRequest *buffers;
    int node_count, tensor_count, value_count, buffer_count, column_layer_count;
    // The flat vector has the early nodes' tensors, the late ones', and then the sharded ones.
    int64_t late_begin, sharded_begin, flat_count, running_count;
    int64_t exchanged_values; // fp32 values that the nodes themselves all-reduce in a step
    // A concatenation that lies in the features' own memory, behind a lead of one vector; or NULL.
    // It must be their only reader.
    const Value *in_features;
} Graph;

// A graph belongs to the current scope.
Graph *graph_create(const NetSpec *spec, int rank, int ranks);
void graph_finish(Graph *graph);

__attribute__((format(printf, 3, 4))) void graph_refuse(const Graph *graph, const char *key,
                                                        const char *format, ...);
void graph_check_width(const Graph *graph, int64_t width);
uint64_t graph_dropout_seed(const Graph *graph, const char *layer);

// Adds a node, whose struct has `bytes`, and which reads those of `a` and `b` that are not NULL.
// The calls below add to the latest node.
void *graph_add_node(Graph *graph, const NodeKind *kind, size_t bytes, Value *a, Value *b);
void graph_add_input(Graph *graph, Value *value);
Value *graph_add_value(Graph *graph, int width); // the last one is the node's output
Value *graph_add_fields(Graph *graph, int fields, int width);
Tensor *graph_add_tensor(Graph *graph, const char *layer, const char *leaf, Tensor shape);

Tensor *graph_tensor(const Graph *graph, const char *layer, const char *leaf); // or NULL

// These have a session point *pointer at device memory; the last two only if it trains.
void graph_add_buffer(Graph *graph, void *pointer, int64_t bytes);
void graph_add_constant(Graph *graph, void *pointer, const void *contents, int64_t bytes);
void graph_add_identity_index(Graph *graph, Value *value);
void graph_add_matrix(Graph *graph, void *pointer, int width);
void graph_add_training_buffer(Graph *graph, void *pointer, int64_t bytes);
void graph_add_gradient(Graph *graph, void *pointer, int width);

// The most rows of a node's matrices.
static inline int graph_rows(const Graph *graph, const Node *node) {
    return node->per_token ? graph->max_tokens : graph->max_rows;
}

static inline int padded(int64_t width) {
    return (int)round_up(width, 8);
}

// The rows that a tensor has on the device.
static inline int tensor_padded_rows(const Tensor *tensor) {
    int parts = MAX(tensor->parts, 1);
    return parts * padded(MAX(tensor->held_rows / parts, 1));
}

// A row's values, without and with their padding.
static inline int value_columns(const Value *value) {
    return MAX(value->fields, 1) * value->width;
}

static inline int value_pitch(const Value *value) {
    return MAX(value->fields, 1) * padded(value->width);
}
