// A stack of layers, each dropout(relu(batch_norm(x W^T + b))). In FinalNet's, a self-product
// comes before the norm.
#include "mlp/nodes/linear.h"
#include "mlp/nodes/nodes.h"
#include "runtime/base/random.h"

typedef struct Layer {
    NodeInput input;
    Linear linear;
    Value *output; // its gradient becomes that of the linear map's result
    uint64_t dropout_seed;
    const Tensor *norm_weight, *norm_bias, *running_mean, *running_variance; // NULL without a norm
    void *unnormed;
    void *halves, *halves_gradient; // the linear map's result where a self-product follows, or NULL
    float *batch_statistics;        // [2][out]
    double *moments;                // [2][out]
    float *gradient_moments;        // [2][out]
} Layer;

typedef struct MlpNode {
    Node node;
    int count;
    bool self_product;
    Layer layers[];
} MlpNode;

static Norm norm_of(const Pass *pass, const Layer *layer) {
    float *statistics = layer->batch_statistics;
    return (Norm){.weight = tensor_values(pass, layer->norm_weight),
                  .bias = tensor_values(pass, layer->norm_bias),
                  .running_mean = tensor_values(pass, layer->running_mean),
                  .running_variance = tensor_values(pass, layer->running_variance),
                  .mean = statistics,
                  .inverse_deviation = statistics ? statistics + layer->linear.out : NULL};
}

static void normalize(const Pass *pass, const Layer *layer, ActivateArgs activate) {
    int width = layer->linear.out;
    BatchNormArgs args = {
        .moments = {.grid = activate.grid, .input = activate.input, .moments = layer->moments},
        .normalize = {.width = width,
                      .rows = pass->batch->global_rows,
                      .moments = pass->training ? layer->moments : NULL,
                      .norm = activate.norm},
        .activate = activate};
    if (pass->training && !pass->comm->exchanging) {
        pass->ops->batch_norm(pass->stream, &args);
        return;
    }
    if (pass->training) {
        pass->ops->moments(pass->stream, &args.moments);
        collective_all_reduce(pass->comm, pass->stream, layer->moments, 2 * (size_t)width, TYPE_F64,
                              REDUCE_SUM);
    }
    pass->ops->normalize(pass->stream, &args.normalize);
    pass->ops->activate(pass->stream, &activate);
}

static void self_product(const Pass *pass, const Layer *layer, const void *gradient, void *to) {
    int width = layer->output->width;
    pass->ops->self_product(pass->stream, &(SelfProductArgs){.grid = pass_grid(pass, width),
                                                             .half = width / 2,
                                                             .input = layer->halves,
                                                             .gradient = gradient,
                                                             .output = to});
}

static void *linear_gradient(const Layer *layer) {
    return layer->halves ? layer->halves_gradient : layer->output->gradient;
}

static void forward_layer(const Pass *pass, const Layer *layer, MatmulChainArgs *chain) {
    const Graph *graph = pass->graph;
    const Value *y = layer->output;
    bool normed = layer->norm_weight != NULL;
    MatmulArgs product = linear_forward(pass, &layer->linear, layer->input.value->data,
                                        normed ? layer->unnormed : y->data, graph->type);
    void *result = product.c;
    product.c = layer->halves ? layer->halves : result;
    product.epilogue.relu = !normed && !layer->halves;
    product.epilogue.fired = pass->training ? y->fired : NULL;
    float dropout = pass->training ? y->dropout : 0;
    chain_add(pass, chain, product);
    if (layer->halves || normed || dropout > 0) {
        chain_run(pass, chain);
    }
    if (layer->halves) {
        self_product(pass, layer, NULL, result);
    }
    if (layer->halves && !normed) {
        pass->ops->epilogue(
            pass->stream,
            &(EpilogueArgs){.grid = pass_grid(pass, y->width), .c = result, .epilogue.relu = true});
    }
    ActivateArgs activate = {.grid = pass_grid(pass, y->width),
                             .input = result,
                             .output = y->data,
                             .norm = norm_of(pass, layer),
                             .dropout = dropout,
                             .seed = layer->dropout_seed,
                             .step = pass->batch->step,
                             .first_row =
                                 share_begin(pass->batch->global_rows, graph->rank, graph->ranks)};
    if (normed) {
        normalize(pass, layer, activate);
    } else if (dropout > 0) {
        pass->ops->activate(pass->stream, &activate);
    }
}

static void forward(const Node *node, const Pass *pass) {
    const MlpNode *mlp = (const MlpNode *)node;
    MatmulChainArgs chain = {0};
    for (int i = 0; i < mlp->count; i++) {
        forward_layer(pass, &mlp->layers[i], &chain);
    }
    chain_run(pass, &chain);
}

static void norm_backward(const Pass *pass, const Layer *layer) {
    NormBackwardArgs args = {.grid = pass_grid(pass, layer->linear.out),
                             .gradient = layer->output->gradient,
                             .input = layer->unnormed,
                             .norm = norm_of(pass, layer),
                             .moments = layer->gradient_moments,
                             .bias_gradient = tensor_gradient(pass, layer->norm_bias),
                             .weight_gradient = tensor_gradient(pass, layer->norm_weight),
                             .global_rows = pass->batch->global_rows};
    if (!pass->comm->exchanging) {
        pass->ops->batch_norm_backward(pass->stream, &args);
        return;
    }
    pass->ops->gradient_moments(pass->stream, &args);
    collective_all_reduce(pass->comm, pass->stream, args.moments, 2 * (size_t)args.grid.width,
                          TYPE_F32, REDUCE_SUM);
    pass->ops->norm_backward(pass->stream, &args);
}

static void backward(const Node *node, const Pass *pass) {
    const MlpNode *mlp = (const MlpNode *)node;
    MatmulChainArgs chain = {0};
    for (int i = mlp->count - 1; i >= 0; i--) {
        const Layer *layer = &mlp->layers[i];
        const NodeInput *input = i > 0 ? &layer->input : &node->inputs[0];
        if (layer->norm_weight || layer->halves) {
            chain_run(pass, &chain);
        }
        if (layer->norm_weight) {
            norm_backward(pass, layer);
        }
        if (layer->halves) {
            self_product(pass, layer, layer->output->gradient, layer->halves_gradient);
        }
        if (input->wanted) {
            chain_add(pass, &chain,
                      linear_backward_to(pass, &layer->linear, linear_gradient(layer), input));
        }
    }
    chain_run(pass, &chain);
}

static void weight_gradients(const Node *node, const Pass *pass) {
    const MlpNode *mlp = (const MlpNode *)node;
    for (const Layer *layer = mlp->layers; layer < mlp->layers + mlp->count; layer++) {
        linear_gradients(pass, &layer->linear, pass->batch->rows, layer->input.value->data,
                         linear_gradient(layer));
    }
}

static void add_norm(Graph *graph, Layer *layer, const char *name, int width) {
    Tensor zeros = {.rows = width}, ones = {.rows = width, .filling = FILL_ONES};
    layer->norm_weight = graph_add_tensor(graph, name, "norm_weight", ones);
    layer->norm_bias = graph_add_tensor(graph, name, "norm_bias", zeros);
    zeros.running = ones.running = true;
    layer->running_mean = graph_add_tensor(graph, name, "norm_mean", zeros);
    layer->running_variance = graph_add_tensor(graph, name, "norm_variance", ones);
    graph_add_matrix(graph, &layer->unnormed, width);
    graph_add_buffer(graph, &layer->batch_statistics, 2L * padded(width) * (int64_t)sizeof(float));
    graph_add_training_buffer(graph, &layer->moments, 2L * padded(width) * (int64_t)sizeof(double));
    graph_add_training_buffer(graph, &layer->gradient_moments,
                              2L * padded(width) * (int64_t)sizeof(float));
    graph->exchanged_values += 6L * width;
}

static Value *add_layer(Graph *graph, Layer *layer, Value *x, const MlpSpec *spec, int number) {
    const char *name = text_format("%s/%d", spec->name, number);
    int width = spec->widths.items[number];
    bool last = number + 1 == spec->widths.count, plain = last && spec->plain_end,
         normed = spec->batch_norm && !plain;
    DenseInit init = graph->spec.model.initializer;
    layer->input = (NodeInput){.value = x, .wanted = true, .finishes = true};
    layer->linear = linear_add(graph, name, "weight",
                               (Tensor){.rows = width, .columns = x->width, .input = x}, init);
    linear_add_bias(graph, &layer->linear, name, init);
    layer->linear.sparse_input = x->relu_layer != NULL;
    layer->linear.sparse_gradient = !normed;
    layer->linear.bias_cancels = normed && !spec->self_product;
    layer->dropout_seed = graph_dropout_seed(graph, name);
    if (normed) {
        add_norm(graph, layer, name, width);
    }
    if (spec->self_product) {
        graph_add_matrix(graph, &layer->halves, width);
        graph_add_gradient(graph, &layer->halves_gradient, width);
    }
    Value *y = layer->output = graph_add_value(graph, width);
    y->relu_layer = name;
    y->dropout = plain ? 0 : (float)spec->dropout;
    if (!last) {
        graph_add_gradient(graph, &y->gradient, width);
    }
    if (!last && !normed && !spec->self_product && y->dropout == 0 && graph->type == TYPE_BF16) {
        graph_add_training_buffer(graph, &y->fired,
                                  (int64_t)graph_rows(graph, y->node) * padded(width) / 8);
    }
    return y;
}

static void describe(const Node *node, Json *entry) {
    if (((const MlpNode *)node)->self_product) {
        json_set(entry, "self_product", json_flag(true));
    }
}

Value *net_mlp(Graph *graph, Value *x, MlpSpec spec) {
    static const NodeKind kind = {.name = "mlp",
                                  .forward = forward,
                                  .backward = backward,
                                  .weight_gradients = weight_gradients,
                                  .describe = describe,
                                  .delivery = DELIVERY_PRODUCT};
    if (!x || spec.widths.count == 0) {
        return x;
    }
    REQUIRE(!x->fields);
    MlpNode *mlp = graph_add_node(graph, &kind,
                                  sizeof *mlp + (size_t)spec.widths.count * sizeof(Layer), x, NULL);
    mlp->self_product = spec.self_product;
    for (; mlp->count < spec.widths.count; mlp->count++) {
        x = add_layer(graph, &mlp->layers[mlp->count], x, &spec, mlp->count);
    }
    return x;
}
