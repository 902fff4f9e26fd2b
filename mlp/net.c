// The network as a whole: the order of its passes, and the interaction between the two MLPs.
#include "mlp/layers.h"

#include "runtime/base/memory.h"

#include <stdlib.h>

static Net *lay_out(Device *device, const NetSpec *spec, int rank, int ranks) {
    Net *net = NEW(Net, 1);
    *net = (Net){.device = device,
                 .spec = *spec,
                 .type = precision_type(spec->precision),
                 .rank = rank,
                 .ranks = ranks,
                 .max_rows = (int)divide_up(spec->batch_size, ranks)};
    net_lay_out(net);
    net->spec.bottom = net->spec.top = NULL; // the caller's; the layers have the widths
    return net;
}

Net *net_create(Comm *comm, Device *device, const MlpOps *ops, const OptimOps *optim,
                const NetSpec *spec) {
    Net *net = lay_out(device, spec, comm->rank, comm->size);
    net->comm = comm;
    net->ops = ops;
    net->optim = optim;
    net_initialize(net);
    return net;
}

void net_destroy(Net *net) {
    for (int i = 0; i < net->memory_count; i++) {
        device_free(net->memories[i]);
    }
    memory_free(net->memories);
    memory_free(net->tensors);
    memory_free(net->bottom);
    memory_free(net->top);
    memory_free(net->cross);
    memory_free(net);
}

NetFootprint net_footprint(const NetSpec *spec, int ranks) {
    Net *net = lay_out(NULL, spec, ranks - 1, ranks);
    NetFootprint footprint = {
        .weights = 0, .device_bytes = net->device_bytes, .exchanged_values = net->split_begin};
    for (int i = 0; i < net->tensor_count; i++) {
        const Tensor *tensor = &net->tensors[i];
        const NetTensor *named = &tensor->named;
        int64_t columns = MAX(named->columns, 1);
        footprint.weights += named->rows * columns;
        footprint.gathered_values = MAX(
            footprint.gathered_values, (named->rows + named->sharded * named->held_rows) * columns);
        footprint.exchanged_values += tensor->running ? 4 * named->rows : 0;
    }
    if (net->output.split) {
        footprint.exchanged_values +=
            spec->batch_size * (2L * net->output.linear.in + 2 + 4L * ranks);
    }
    net_destroy(net);
    return footprint;
}

bool net_communicates(const Net *net) {
    return net->output.split || (net->comm->exchanging && net->spec.batch_norm);
}

void net_forward_bottom(Net *net, Stream *stream, const NetBatch *batch) {
    if (net->spec.bottom_count) {
        net->ops->convert(
            stream, &(ConvertArgs){.grid = net_grid(net, batch->rows, net->bottom[0].linear.in),
                                   .to = net->dense,
                                   .from = batch->dense,
                                   .from_type = TYPE_F32,
                                   .columns = net->spec.dense});
        layers_forward(net, stream, batch, net->bottom, net->spec.bottom_count);
    }
}

static InteractArgs interact_args(const Net *net, const NetBatch *batch) {
    const NetSpec *spec = &net->spec;
    MaskArgs bottom = layers_mask(net, net->bottom, spec->bottom_count, batch->rows);
    return (InteractArgs){.grid = net_grid(net, batch->rows, net->width),
                          .columns = spec->columns,
                          .dim = spec->dim,
                          .diagonal = spec->dot_diagonal,
                          .features = batch->features,
                          .bottom = bottom.output,
                          .bottom_width = net->bottom_width,
                          .output = net->interacted,
                          .gradient = net->interacted_gradient,
                          .more_gradient = net->first_gradient,
                          .bottom_gradient = bottom.gradient};
}

static CrossArgs cross_args(const Net *net, int index, int rows) {
    const CrossLayer *layer = &net->cross[index];
    return (CrossArgs){.grid = net_grid(net, rows, net->width),
                       .sums = {.first = net->flat[FLAT_GRADIENT] + layer->linear.bias},
                       .first = net->interacted,
                       .gate = layer->gate,
                       .input = layer->input,
                       .output = layer->output,
                       .gradient = net->interacted_gradient,
                       .gate_gradient = layer->gate_gradient,
                       .first_gradient = net->first_gradient,
                       .accumulate = index + 1 < net->spec.cross_layers};
}

static void cross_forward(Net *net, Stream *stream, int index, int rows) {
    const CrossLayer *layer = &net->cross[index];
    if (layer->projected) {
        linear_forward(net, stream, &layer->projection, rows, layer->input, layer->projected,
                       net->type, false);
    }
    linear_forward(net, stream, &layer->linear, rows,
                   layer->projected ? layer->projected : layer->input, layer->gate, net->type,
                   false);
    CrossArgs args = cross_args(net, index, rows);
    args.sums = (ColumnSums){0};
    net->ops->cross_forward(stream, &args);
}

// `interacted_gradient` goes in as the gradient of the layer's output, and comes out as its
// input's.
static void cross_backward(Net *net, Stream *stream, int index, int rows) {
    const CrossLayer *layer = &net->cross[index];
    CrossArgs args = cross_args(net, index, rows);
    net->ops->cross_backward(stream, &args);
    MatmulArgs back = linear_input_gradient(net, &layer->linear, rows, layer->gate_gradient,
                                            layer->projected_gradient);
    if (layer->projected) {
        net_product(net, stream, &back, NULL);
        back =
            linear_input_gradient(net, &layer->projection, rows, layer->projected_gradient, NULL);
    }
    back.c = net->interacted_gradient;
    back.accumulate = true;
    net_product(net, stream, &back, NULL);
}

static void forward_top(Net *net, Stream *stream, const NetBatch *batch) {
    InteractArgs args = interact_args(net, batch);
    (net->spec.interaction == INTERACTION_DOT ? net->ops->dot_forward
                                              : net->ops->cat_forward)(stream, &args);
    for (int i = 0; i < net->spec.cross_layers; i++) {
        cross_forward(net, stream, i, batch->rows);
    }
    layers_forward(net, stream, batch, net->top, net->spec.top_count);
}

void net_train_top(Net *net, Stream *stream, const NetBatch *batch) {
    const NetSpec *spec = &net->spec;
    forward_top(net, stream, batch);
    MaskArgs mask = layers_mask(net, net->top, spec->top_count, batch->rows);
    mask.gradient = spec->top_count ? mask.gradient : net->interacted_gradient;
    output_train(net, stream, batch, &mask);
    layers_backward(net, stream, batch, net->top, spec->top_count, net->interacted_gradient);
    for (int i = spec->cross_layers - 1; i >= 0; i--) {
        cross_backward(net, stream, i, batch->rows);
    }
    InteractArgs args = interact_args(net, batch);
    (spec->interaction == INTERACTION_DOT ? net->ops->dot_backward : net->ops->cat_backward)(stream,
                                                                                             &args);
}

void net_backward(Net *net, Stream *stream, const NetBatch *batch, NetPart part) {
    const NetSpec *spec = &net->spec;
    int rows = batch->rows;
    if (part == NET_BOTTOM && spec->bottom_count) {
        MaskArgs mask = layers_mask(net, net->bottom, spec->bottom_count, rows);
        net->ops->mask(stream, &mask);
        layers_backward(net, stream, batch, net->bottom, spec->bottom_count, NULL);
        layers_weight_gradients(net, stream, rows, net->bottom, spec->bottom_count);
    }
    if (part == NET_BOTTOM) {
        return;
    }
    output_finish(net, stream, batch);
    layers_weight_gradients(net, stream, rows, net->top, spec->top_count);
    for (int i = 0; i < spec->cross_layers; i++) {
        const CrossLayer *layer = &net->cross[i];
        linear_weight_gradient(net, stream, &layer->linear, rows,
                               layer->projected ? layer->projected : layer->input,
                               layer->gate_gradient);
        if (layer->projected) {
            linear_weight_gradient(net, stream, &layer->projection, rows, layer->input,
                                   layer->projected_gradient);
        }
    }
}

void net_all_reduce(Net *net, Stream *stream, NetPart part) {
    int64_t begin = part == NET_TOP ? net->top_begin : 0;
    int64_t end = part == NET_TOP ? net->split_begin : net->top_begin;
    collective_all_reduce(net->comm, stream, net->flat[FLAT_GRADIENT] + begin,
                          (size_t)(end - begin), TYPE_F32, REDUCE_SUM);
}

void net_measure(Net *net, Stream *stream, Step *step) {
    int64_t begin = net->rank == 0 ? 0 : net->split_begin; // what all ranks have is counted once
    net->optim->squared_norm(stream, &(SquaredNormArgs){.values = net->flat[FLAT_GRADIENT] + begin,
                                                        .count = net->flat_count - begin,
                                                        .sum = &step->squared_norms[NORM_DENSE]});
}

void net_update(Net *net, Stream *stream, Step *step) {
    net->optim->dense_update(
        stream, &(DenseUpdateArgs){.optimizer = net->spec.optimizer,
                                   .step = step,
                                   .count = net->flat_count,
                                   .weights = net->flat[FLAT_WEIGHTS],
                                   .state = {net->flat[FLAT_STATE_0], net->flat[FLAT_STATE_1]},
                                   .gradient = net->flat[FLAT_GRADIENT],
                                   .weights_bf16 = net->weights_bf16});
}

void net_score(Net *net, Stream *stream, const NetBatch *batch, void *scores) {
    forward_top(net, stream, batch);
    output_score(net, stream, batch, scores);
}

static bool any_unit_fires(Net *net, const Layer *layer, int rows) {
    enum { AT_A_TIME = 1 << 14 };
    float values[AT_A_TIME];
    size_t count = (size_t)rows * (size_t)layer->linear.out, size = type_size(net->type);
    for (size_t first = 0; first < count; first += AT_A_TIME) {
        size_t some = MIN(AT_A_TIME, count - first);
        device_download(net->device, values, (const char *)layer->output + first * size,
                        some * size);
        for (size_t i = 0; i < some; i++) {
            if (typed_load(values, net->type, i) != 0) {
                return true;
            }
        }
    }
    return false;
}

const char *net_dead_layer(Net *net, int rows) {
    int bottom = net->spec.bottom_count;
    for (int i = 0; i < bottom + net->spec.top_count; i++) {
        const Layer *layer = i < bottom ? &net->bottom[i] : &net->top[i - bottom];
        if (!comm_max(net->comm, any_unit_fires(net, layer, rows))) {
            return layer->name;
        }
    }
    return NULL;
}
