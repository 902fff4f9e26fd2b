// Linear layers and stacks of them, forward and backward.
#include "mlp/layers.h"

static const void *weights_at(const Net *net, int64_t offset, Type type) {
    return type == TYPE_BF16 ? (const void *)(net->weights_bf16 + offset)
                             : net->flat[FLAT_WEIGHTS] + offset;
}

void net_product(Net *net, Stream *stream, const MatmulArgs *product, const MaskArgs *mask) {
    bool masking = mask && mask->output;
    if (product->m > 0 && masking) {
        net->ops->masked_product(stream, &(MaskedProductArgs){.product = *product, .mask = *mask});
    } else if (product->m > 0) {
        net->ops->matmul(stream, product);
    } else if (masking) {
        net->ops->mask(stream, mask); // for its sums, which are zero
    }
}

void linear_forward(Net *net, Stream *stream, const Linear *linear, int rows, const void *input,
                    void *output, Type type, bool relu) {
    MatmulArgs product = {.m = rows,
                          .n = linear->out,
                          .k = linear->in,
                          .a = input,
                          .b = weights_at(net, linear->weights, net->type),
                          .c = output,
                          .b_transposed = true,
                          .precision = net->spec.precision,
                          .c_type = type,
                          .bias = linear->bias < 0 ? NULL : weights_at(net, linear->bias, type),
                          .relu = relu,
                          .a_sparse = linear->sparse_input};
    net_product(net, stream, &product, NULL);
}

MatmulArgs linear_input_gradient(const Net *net, const Linear *linear, int rows,
                                 const void *gradient, void *input_gradient) {
    return (MatmulArgs){.m = rows,
                        .n = linear->in,
                        .k = linear->out,
                        .a = gradient,
                        .b = weights_at(net, linear->weights, net->type),
                        .c = input_gradient,
                        .precision = net->spec.precision,
                        .c_type = net->type,
                        .a_sparse = linear->sparse_gradient};
}

void linear_weight_gradient(Net *net, Stream *stream, const Linear *linear, int rows,
                            const void *input, const void *gradient) {
    float *to = net->flat[FLAT_GRADIENT] + linear->weights;
    if (rows == 0) {
        stream_fill(stream, to, 0, (size_t)linear->out * (size_t)linear->in * sizeof *to);
        return;
    }
    net->ops->matmul(stream, &(MatmulArgs){.m = linear->out,
                                           .n = linear->in,
                                           .k = rows,
                                           .a = gradient,
                                           .b = input,
                                           .c = to,
                                           .a_transposed = true,
                                           .precision = net->spec.precision,
                                           .c_type = TYPE_F32,
                                           .a_sparse = linear->sparse_gradient});
}

static Norm norm_of(const Net *net, const Layer *layer) {
    const float *weights = net->flat[FLAT_WEIGHTS];
    return !layer->normed
               ? (Norm){0}
               : (Norm){.weight = weights + layer->norm_weight,
                        .bias = weights + layer->norm_bias,
                        .running_mean = net->running + layer->running_mean,
                        .running_variance = net->running + layer->running_variance,
                        .mean = layer->batch_statistics,
                        .inverse_deviation = layer->batch_statistics + layer->linear.out};
}

// ColumnSums over the whole batch. With a gradient, this rank's own sums are the norm's gradients.
static void take_moments(Net *net, Stream *stream, const Layer *layer, int rows,
                         const void *gradient, bool centred) {
    MomentsArgs args = {.grid = net_grid(net, rows, layer->linear.out),
                        .sums = {.both = layer->moments},
                        .input = layer->unnormed,
                        .gradient = gradient,
                        .norm = norm_of(net, layer),
                        .centred = centred};
    if (gradient) {
        args.sums.first = net->flat[FLAT_GRADIENT] + layer->norm_bias;
        args.sums.second = net->flat[FLAT_GRADIENT] + layer->norm_weight;
    }
    net->ops->moments(stream, &args);
    collective_all_reduce(net->comm, stream, layer->moments, 2 * (size_t)layer->linear.out,
                          TYPE_F64, REDUCE_SUM);
}

static void layer_forward(Net *net, Stream *stream, const NetBatch *batch, const Layer *layer) {
    void *result = layer->normed ? layer->unnormed : layer->output;
    float dropout = batch->step ? layer->dropout : 0;
    linear_forward(net, stream, &layer->linear, batch->rows, layer->input, result, net->type,
                   !layer->normed);
    if (layer->normed) {
        NormalizeArgs args = {.width = layer->linear.out,
                              .rows = batch->global_rows,
                              .moments = NULL,
                              .norm = norm_of(net, layer)};
        if (batch->step) {
            args.moments = layer->moments;
            take_moments(net, stream, layer, batch->rows, NULL, false);
            net->ops->normalize(stream, &args);
            args.centred = true;
            take_moments(net, stream, layer, batch->rows, NULL, true);
        }
        net->ops->normalize(stream, &args);
    }
    if (layer->normed || dropout > 0) {
        net->ops->activate(
            stream,
            &(ActivateArgs){.grid = net_grid(net, batch->rows, layer->linear.out),
                            .input = result,
                            .output = layer->output,
                            .norm = norm_of(net, layer),
                            .dropout = dropout,
                            .seed = layer->dropout_seed,
                            .step = batch->step,
                            .first_row = share_begin(batch->global_rows, net->rank, net->ranks)});
    }
}

void layers_forward(Net *net, Stream *stream, const NetBatch *batch, Layer *layers, int count) {
    for (int i = 0; i < count; i++) {
        layer_forward(net, stream, batch, &layers[i]);
    }
}

// Batch norm cancels the bias before it, whose gradient therefore stays zero.
MaskArgs layers_mask(const Net *net, const Layer *layers, int count, int rows) {
    if (count == 0) {
        return (MaskArgs){0};
    }
    const Layer *layer = &layers[count - 1];
    return (MaskArgs){
        .grid = net_grid(net, rows, layer->linear.out),
        .sums = {.first = layer->normed ? NULL : net->flat[FLAT_GRADIENT] + layer->linear.bias},
        .gradient = layer->gradient,
        .output = layer->output,
        .scale = 1 / (1 - layer->dropout)};
}

void layers_backward(Net *net, Stream *stream, const NetBatch *batch, Layer *layers, int count,
                     void *input_gradient) {
    for (int i = count - 1; i >= 0; i--) {
        const Layer *layer = &layers[i];
        if (layer->normed) {
            take_moments(net, stream, layer, batch->rows, layer->gradient, false);
            net->ops->norm_backward(
                stream, &(NormBackwardArgs){.grid = net_grid(net, batch->rows, layer->linear.out),
                                            .gradient = layer->gradient,
                                            .input = layer->unnormed,
                                            .moments = layer->moments,
                                            .global_rows = batch->global_rows,
                                            .norm = norm_of(net, layer)});
        }
        MaskArgs mask = layers_mask(net, layers, i, batch->rows);
        MatmulArgs product =
            linear_input_gradient(net, &layer->linear, batch->rows, layer->gradient,
                                  i > 0 ? mask.gradient : input_gradient);
        if (product.c) {
            net_product(net, stream, &product, &mask);
        }
    }
}

void layers_weight_gradients(Net *net, Stream *stream, int rows, const Layer *layers, int count) {
    for (int i = 0; i < count; i++) {
        linear_weight_gradient(net, stream, &layers[i].linear, rows, layers[i].input,
                               layers[i].gradient);
    }
}
