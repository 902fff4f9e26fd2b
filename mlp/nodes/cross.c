// DCNv2's cross layers: output = x0 (W input + b) + input. As the first input is x0, every output
// is x0 times a gate: 1, and the sum of the linear maps so far. In that form all element-wise work
// fits into the products' epilogues, and each matrix passes through memory as seldom as it can.
#include "mlp/nodes/linear.h"
#include "mlp/nodes/nodes.h"

typedef struct CrossLayer {
    Linear projection, linear; // the former has no weight at full rank
    const Value *input, *output;
    void *projected, *gate, *projected_gradient, *gate_gradient;
} CrossLayer;

typedef struct CrossNode {
    Node node;
    int count;
    void *x0_gradient; // what reaches x0 as the gates' factor
    CrossLayer layers[];
} CrossNode;

static const void *linear_input(const CrossLayer *layer) {
    return layer->projected ? layer->projected : layer->input->data;
}

static void forward(const Node *node, const Pass *pass) {
    const CrossNode *cross = (const CrossNode *)node;
    Type type = pass->graph->type;
    MatmulChainArgs chain = {0};
    for (int i = 0; i < cross->count; i++) {
        const CrossLayer *layer = &cross->layers[i];
        if (layer->projected) {
            chain_add(pass, &chain,
                      linear_forward(pass, &layer->projection, layer->input->data, layer->projected,
                                     type));
        }
        MatmulArgs gate =
            linear_forward(pass, &layer->linear, linear_input(layer), layer->gate, type);
        gate.epilogue.addend = i > 0 ? layer[-1].gate : NULL;
        gate.epilogue.constant = i > 0 ? 0 : 1;
        gate.epilogue.then[0] =
            (MultiplyAdd){.factor = node->inputs[0].value->data, .output = layer->output->data};
        gate.epilogue.only_then = !pass->training && i + 1 == cross->count;
        chain_add(pass, &chain, gate);
    }
    chain_run(pass, &chain);
}

// Takes the gradient of a layer's output to its gate and to x0, adding what later layers gave them.
static Epilogue output_epilogue(const CrossNode *cross, int number) {
    const CrossLayer *layer = &cross->layers[number];
    bool last = number + 1 == cross->count;
    return (Epilogue){.then = {{.factor = cross->node.inputs[0].value->data,
                                .addend = last ? NULL : layer[1].gate_gradient,
                                .output = layer->gate_gradient},
                               {.factor = layer->gate,
                                .addend = last ? NULL : cross->x0_gradient,
                                .output = cross->x0_gradient}},
                      .only_then = true};
}

static Epilogue gradient_epilogue(const Node *node) {
    const CrossNode *cross = (const CrossNode *)node;
    return output_epilogue(cross, cross->count - 1);
}

static void backward(const Node *node, const Pass *pass) {
    const CrossNode *cross = (const CrossNode *)node;
    MatmulChainArgs chain = {0};
    for (int i = cross->count - 1; i >= 0; i--) {
        const CrossLayer *layer = &cross->layers[i];
        if (layer->projected) {
            chain_add(pass, &chain,
                      linear_backward(pass, &layer->linear, layer->gate_gradient,
                                      layer->projected_gradient));
        }
        void *to = i > 0 ? node->output->gradient : input_gradient(&node->inputs[0]);
        MatmulArgs back =
            layer->projected
                ? linear_backward(pass, &layer->projection, layer->projected_gradient, to)
                : linear_backward(pass, &layer->linear, layer->gate_gradient, to);
        back.epilogue =
            i > 0 ? output_epilogue(cross, i - 1) : (Epilogue){.addend = cross->x0_gradient};
        chain_add(pass, &chain, back);
    }
    chain_run(pass, &chain);
}

static void weight_gradients(const Node *node, const Pass *pass) {
    const CrossNode *cross = (const CrossNode *)node;
    int rows = pass->batch->rows;
    for (const CrossLayer *layer = cross->layers; layer < cross->layers + cross->count; layer++) {
        linear_gradients(pass, &layer->linear, rows, linear_input(layer), layer->gate_gradient);
        if (layer->projected) {
            linear_gradients(pass, &layer->projection, rows, layer->input->data,
                             layer->projected_gradient);
        }
    }
}

// An export names the input twice: as the first layer's, and as x0.
static void describe(const Node *node, Json *entry) {
    json_push(json_get(entry, "inputs"), json_integer(node->inputs[0].value->node->number));
}

static void add_layer(Graph *graph, CrossLayer *layer, const char *name, const Value *x0,
                      int rank) {
    int width = x0->width;
    if (rank) {
        layer->projection = linear_add(
            graph, name, "projection",
            (Tensor){.rows = rank, .columns = width, .input = layer->input}, DENSE_INIT_XAVIER);
        graph_add_matrix(graph, &layer->projected, rank);
        graph_add_gradient(graph, &layer->projected_gradient, rank);
    }
    layer->linear = linear_add(graph, name, "weight",
                               (Tensor){.rows = width,
                                        .columns = rank ? rank : width,
                                        .input = rank ? NULL : layer->input,
                                        .row_origins = x0->origins},
                               DENSE_INIT_XAVIER);
    linear_add_bias(graph, &layer->linear, name, DENSE_INIT_XAVIER);
    graph_add_matrix(graph, &layer->gate, width);
    graph_add_gradient(graph, &layer->gate_gradient, width);
    Value *y = graph_add_value(graph, width);
    origins_scale(y, x0);
    layer->output = y;
}

Value *net_cross(Graph *graph, Value *x0, const char *name, int layers, int rank) {
    static const NodeKind kind = {.name = "cross",
                                  .forward = forward,
                                  .backward = backward,
                                  .weight_gradients = weight_gradients,
                                  .describe = describe,
                                  .gradient_epilogue = gradient_epilogue};
    REQUIRE(!x0->fields && layers > 0);
    CrossNode *cross =
        graph_add_node(graph, &kind, sizeof *cross + (size_t)layers * sizeof(CrossLayer), x0, NULL);
    cross->count = layers;
    graph_add_gradient(graph, &cross->x0_gradient, x0->width);
    for (int i = 0; i < layers; i++) {
        cross->layers[i].input = i > 0 ? cross->layers[i - 1].output : x0;
        add_layer(graph, &cross->layers[i], text_format("%s/%d", name, i), x0, rank);
    }
    return cross->node.output;
}
