// The network's state, for its own files.
#pragma once

#include "mlp/ops/ops.h"

// The arrays over all weights, each one flat vector: the bottom's, the top's, then those that are
// split by class. Tensors are padded with zeros, which no rule changes.
enum { FLAT_WEIGHTS, FLAT_STATE_0, FLAT_STATE_1, FLAT_GRADIENT, FLAT_ARRAYS };

typedef enum Filling { FILL_ZEROS, FILL_ONES, FILL_UNIFORM, FILL_NORMAL } Filling;

typedef struct Tensor {
    NetTensor named;
    int64_t offset; // in the flat arrays, or among the running statistics
    bool running;
    Filling filling;
    float scale;
} Tensor;

// y = x W^T + b, on padded widths.
typedef struct Linear {
    int in, out;
    int64_t weights, bias;              // offsets; `bias` is -1 without one
    bool sparse_input, sparse_gradient; // x and the gradient of y, as MatmulArgs has it
} Linear;

typedef struct Layer {
    char name[24];
    Linear linear;
    bool normed;
    int64_t norm_weight, norm_bias, running_mean, running_variance; // offsets
    float *batch_statistics;                                        // [2][out]
    double *moments;                                                // [2][out]
    float dropout;
    uint64_t dropout_seed;
    const void *input;
    void *unnormed, *output;
    void *gradient; // of the linear map's result
} Layer;

typedef struct CrossLayer {
    Linear projection, linear; // the former has no width at full rank
    const void *input;
    void *projected, *gate, *output;
    void *projected_gradient, *gate_gradient;
} CrossLayer;

typedef struct Output {
    Linear linear;
    const void *input;
    int logits; // in all; up to two need none of the arrays below
    int first_class, classes;
    bool split;
    float *results, *losses; // [rows]
    float *logit_values;
    void *logit_gradient;
    SoftmaxPart *parts;
    float *gathered;   // when split: the whole batch's input, then its labels and weights
    void *whole_input; // when split
} Output;

struct Net {
    Comm *comm;
    Device *device; // NULL while only the size is wanted
    const MlpOps *ops;
    const OptimOps *optim;
    NetSpec spec;
    Type type;
    int rank, ranks, max_rows;

    Tensor *tensors;
    int tensor_count;
    int64_t top_begin, split_begin, flat_count, running_count;
    float *flat[FLAT_ARRAYS], *running;
    uint16_t *weights_bf16;

    void *dense;
    Layer *bottom, *top;
    int bottom_width, width; // of the bottom's output, unpadded, and of the interaction's, padded
    void *interacted, *interacted_gradient;
    void *first_gradient; // what the cross layers' gates give the interaction's output
    CrossLayer *cross;
    Output output;

    void **memories;
    int memory_count;
    int64_t device_bytes;
};

// Fills in everything after `max_rows`, and with a device allocates it.
void net_lay_out(Net *net);
void net_initialize(Net *net);

static inline Grid net_grid(const Net *net, int rows, int width) {
    return (Grid){.rows = rows, .width = width, .type = net->type};
}

// What a gradient passes on its way into the last of `count` layers; no mask if there are none.
MaskArgs layers_mask(const Net *net, const Layer *layers, int count, int rows);

void linear_forward(Net *net, Stream *stream, const Linear *linear, int rows, const void *input,
                    void *output, Type type, bool relu);
MatmulArgs linear_input_gradient(const Net *net, const Linear *linear, int rows,
                                 const void *gradient, void *input_gradient);
void linear_weight_gradient(Net *net, Stream *stream, const Linear *linear, int rows,
                            const void *input, const void *gradient);

// Runs a product unless it is empty, and then a mask on its result unless that does nothing.
void net_product(Net *net, Stream *stream, const MatmulArgs *product, const MaskArgs *mask);

void layers_forward(Net *net, Stream *stream, const NetBatch *batch, Layer *layers, int count);

// From the last layer's masked gradient to every layer's, and to `input_gradient` unless NULL.
void layers_backward(Net *net, Stream *stream, const NetBatch *batch, Layer *layers, int count,
                     void *input_gradient);
void layers_weight_gradients(Net *net, Stream *stream, int rows, const Layer *layers, int count);

// The output layer and the loss. Training goes back as far as the gradient of `mask`.
void output_train(Net *net, Stream *stream, const NetBatch *batch, const MaskArgs *mask);
void output_finish(Net *net, Stream *stream, const NetBatch *batch);
void output_score(Net *net, Stream *stream, const NetBatch *batch, void *scores);
