// Where a network's weights and activations lie.
#include "mlp/layers.h"

#include "runtime/base/memory.h"
#include "runtime/base/random.h"

#include <stdio.h>

static int padded(int width) {
    return (int)round_up(width, 8);
}

static void *take(Net *net, int64_t bytes) {
    net->device_bytes += round_up(bytes, 256);
    if (!net->device) {
        return NULL;
    }
    net->memories = memory_resize(net->memories, (size_t)net->memory_count + 1, sizeof(void *));
    return net->memories[net->memory_count++] =
               device_alloc(net->device, MEMORY_DEVICE, (size_t)bytes,
                            "the network (lower train.batch_size or its widths)");
}

static void *take_matrix(Net *net, int width) {
    return take(net, (int64_t)net->max_rows * width * (int64_t)type_size(net->type));
}

// Adds a tensor of which `shape` gives the sizes and the filling, and returns its offset.
static int64_t add_tensor(Net *net, const char *layer, const char *leaf, Tensor shape) {
    NetTensor *named = &shape.named;
    snprintf(named->name, sizeof named->name, "%s/%s", layer, leaf);
    named->held_rows = named->sharded ? named->held_rows : named->rows;
    named->state_count = shape.running ? 0 : optimizer_state_count(net->spec.optimizer.rule);
    int64_t *end = shape.running ? &net->running_count : &net->flat_count;
    shape.offset = *end;
    int64_t rows = padded(MAX((int)named->held_rows, 1)),
            columns = MAX(padded((int)named->columns), 1);
    *end += round_up(rows * columns, 128); // 256 bytes in bf16, as cuBLAS expects
    net->tensors = memory_resize(net->tensors, (size_t)net->tensor_count + 1, sizeof(Tensor));
    net->tensors[net->tensor_count++] = shape;
    return shape.offset;
}

// `shape` is that of the weights. A bias is added unless `leaf` names them otherwise.
static Linear add_linear(Net *net, const char *layer, const char *leaf, NetTensor shape,
                         DenseInit init) {
    double in = (double)shape.columns, out = (double)shape.rows;
    bool uniform = init == DENSE_INIT_UNIFORM;
    Tensor tensor = {.named = shape,
                     .filling = uniform ? FILL_UNIFORM : FILL_NORMAL,
                     .scale = (float)sqrt(uniform ? 1 / in : 2 / (in + out))};
    Linear linear = {.in = padded((int)in),
                     .out = padded(MAX((int)(shape.sharded ? shape.held_rows : shape.rows), 1)),
                     .weights = add_tensor(net, layer, leaf, tensor),
                     .bias = -1};
    if (strcmp(leaf, "weight") == 0) {
        tensor.named.columns = 0;
        tensor.filling = init == DENSE_INIT_XAVIER ? FILL_ZEROS : tensor.filling;
        tensor.scale = (float)sqrt(1 / (uniform ? in : out));
        linear.bias = add_tensor(net, layer, "bias", tensor);
    }
    return linear;
}

static void add_norm(Net *net, Layer *layer, int width) {
    Tensor zeros = {.named = {.rows = width}},
           ones = {.named = {.rows = width}, .filling = FILL_ONES};
    layer->normed = true;
    layer->norm_weight = add_tensor(net, layer->name, "norm_weight", ones);
    layer->norm_bias = add_tensor(net, layer->name, "norm_bias", zeros);
    zeros.running = ones.running = true;
    layer->running_mean = add_tensor(net, layer->name, "norm_mean", zeros);
    layer->running_variance = add_tensor(net, layer->name, "norm_variance", ones);
    layer->unnormed = take_matrix(net, layer->linear.out);
    layer->batch_statistics = take(net, 2L * layer->linear.out * (int64_t)sizeof(float));
    layer->moments = take(net, 2L * layer->linear.out * (int64_t)sizeof(double));
}

// A matrix that feeds the next layer.
typedef struct Signal {
    const void *values;
    int width;   // unpadded
    bool sparse; // it has passed a ReLU
} Signal;

// The bottom's last layer is no hidden one: it has ReLU, but neither batch norm nor dropout.
static Layer *add_layers(Net *net, NetPart part, Signal *signal) {
    const NetSpec *spec = &net->spec;
    bool top = part == NET_TOP;
    int count = top ? spec->top_count : spec->bottom_count;
    Layer *layers = NEW(Layer, count);
    for (int i = 0; i < count; i++) {
        Layer *layer = &layers[i];
        int width = (top ? spec->top : spec->bottom)[i];
        bool hidden = top || i + 1 < count;
        snprintf(layer->name, sizeof layer->name, "%s/%d", top ? "top" : "bottom", i);
        layer->linear =
            add_linear(net, layer->name, "weight",
                       (NetTensor){.rows = width, .columns = signal->width}, spec->init);
        if (hidden && spec->batch_norm) {
            add_norm(net, layer, width);
        }
        layer->linear.sparse_input = signal->sparse;
        layer->linear.sparse_gradient = !layer->normed;
        layer->dropout = !hidden ? 0 : top ? spec->dropout : spec->bottom_dropout;
        layer->dropout_seed = random_seed_for(random_seed_for(spec->seed, "dropout"), layer->name);
        layer->input = signal->values;
        layer->output = take_matrix(net, layer->linear.out);
        layer->gradient = take_matrix(net, layer->linear.out);
        *signal = (Signal){.values = layer->output, .width = width, .sparse = true};
    }
    return layers;
}

static void add_cross_layers(Net *net, Signal *signal) {
    int rank = net->spec.cross_rank, width = signal->width;
    net->cross = NEW(CrossLayer, net->spec.cross_layers);
    net->first_gradient = take_matrix(net, net->width);
    for (int i = 0; i < net->spec.cross_layers; i++) {
        CrossLayer *layer = &net->cross[i];
        char name[24];
        snprintf(name, sizeof name, "cross/%d", i);
        if (rank) {
            layer->projection =
                add_linear(net, name, "projection", (NetTensor){.rows = rank, .columns = width},
                           DENSE_INIT_XAVIER);
            layer->projected = take_matrix(net, padded(rank));
            layer->projected_gradient = take_matrix(net, padded(rank));
        }
        layer->linear = add_linear(net, name, "weight",
                                   (NetTensor){.rows = width, .columns = rank ? rank : width},
                                   DENSE_INIT_XAVIER);
        layer->input = signal->values;
        layer->gate = take_matrix(net, net->width);
        layer->gate_gradient = take_matrix(net, net->width);
        signal->values = layer->output = take_matrix(net, net->width);
    }
}

static void add_output(Net *net, Signal signal) {
    const NetSpec *spec = &net->spec;
    Output *output = &net->output;
    output->input = signal.values;
    output->classes = output->logits = spec->loss == LOSS_BCE ? 1 : spec->classes;
    output->split = spec->split == SPLIT_CLASS && output->logits > 2 && net->ranks > 1;
    if (output->split) {
        output->first_class = (int)share_begin(output->logits, net->rank, net->ranks);
        output->classes =
            (int)share_begin(output->logits, net->rank + 1, net->ranks) - output->first_class;
    }
    char name[24];
    snprintf(name, sizeof name, "top/%d", spec->top_count);
    int64_t begin = net->flat_count, rows = output->split ? spec->batch_size : net->max_rows;
    output->linear = add_linear(net, name, "weight",
                                (NetTensor){.rows = output->logits,
                                            .columns = signal.width,
                                            .sharded = output->split,
                                            .first_row = output->first_class,
                                            .held_rows = output->classes},
                                spec->init);
    output->linear.sparse_input = signal.sparse;
    net->split_begin = output->split ? begin : net->flat_count;
    output->results = take(net, rows * 4);
    if (output->logits <= 2) {
        output->losses = take(net, rows * 4);
        return;
    }
    output->losses = output->results;
    output->logit_values = take(net, rows * output->linear.out * 4);
    output->logit_gradient =
        net->type == TYPE_F32 ? output->logit_values : take(net, rows * output->linear.out * 2);
    output->parts =
        take(net, rows * (output->split ? net->ranks : 1) * (int64_t)sizeof(SoftmaxPart));
    if (output->split) {
        output->gathered = take(net, rows * (output->linear.in + 2) * 4);
        output->whole_input = take(net, rows * output->linear.in * (int64_t)type_size(net->type));
    }
}

int64_t net_interaction_width(const NetSpec *spec) {
    int64_t bottom = spec->dense ? spec->bottom[spec->bottom_count - 1] : 0;
    int64_t features = spec->columns + (bottom > 0);
    return bottom + (spec->interaction == INTERACTION_DOT
                         ? features * (spec->dot_diagonal ? features + 1 : features - 1) / 2
                         : (int64_t)spec->columns * spec->dim);
}

void net_lay_out(Net *net) {
    NetSpec *spec = &net->spec;
    spec->bottom_count = spec->dense ? spec->bottom_count : 0;
    spec->cross_layers = spec->interaction == INTERACTION_CROSS ? spec->cross_layers : 0;
    net->dense = take_matrix(net, padded(spec->dense));
    Signal signal = {.values = net->dense, .width = spec->dense};
    net->bottom = add_layers(net, NET_BOTTOM, &signal);
    net->bottom_width = signal.width;
    net->top_begin = net->flat_count;

    signal = (Signal){.width = (int)net_interaction_width(spec)};
    net->width = padded(signal.width);
    signal.values = net->interacted = take_matrix(net, net->width);
    net->interacted_gradient = take_matrix(net, net->width);
    if (spec->cross_layers) {
        add_cross_layers(net, &signal);
    }
    net->top = add_layers(net, NET_TOP, &signal);
    add_output(net, signal);

    for (int array = 0; array < FLAT_ARRAYS; array++) {
        if (array == FLAT_GRADIENT || array <= optimizer_state_count(spec->optimizer.rule)) {
            net->flat[array] = take(net, net->flat_count * 4);
        }
    }
    net->running = take(net, net->running_count * 4);
    net->weights_bf16 = net->type == TYPE_BF16 ? take(net, net->flat_count * 2) : NULL;
}
