// DCNv2's cross layers: output = x0 gate + input, where the gate is a linear map of the input.
#include "mlp/nodes/linear.h"
#include "mlp/nodes/nodes.h"

typedef struct CrossLayer {
    Linear projection, linear; // the former has no weight at full rank
    const Value *input, *output;
    void *projected, *gate, *projected_gradient, *gate_gradient;
} CrossLayer;

// The node reads its input twice: as the first layer's, and as every layer's x0.
enum { AS_INPUT, AS_X0 };

typedef struct CrossNode {
    Node node;
    int count;
    CrossLayer layers[];
} CrossNode;

static const void *linear_input(const CrossLayer *layer) {
    return layer->projected ? layer->projected : layer->input->data;
}

static void forward(const Node *node, const Pass *pass) {
    const CrossNode *cross = (const CrossNode *)node;
    const Value *x0 = node->inputs[AS_X0].value;
    Type type = pass->graph->type;
    for (const CrossLayer *layer = cross->layers; layer < cross->layers + cross->count; layer++) {
        if (layer->projected) {
            matmul_run(pass, linear_forward(pass, &layer->projection, layer->input->data,
                                            layer->projected, type));
        }
        MatmulArgs gate =
            linear_forward(pass, &layer->linear, linear_input(layer), layer->gate, type);
        gate.epilogue.then = (MultiplyAddArgs){.grid = pass_grid(pass, x0->width),
                                               .values = layer->gate,
                                               .factor = x0->data,
                                               .addend = layer->input->data,
                                               .output = layer->output->data};
        matmul_run(pass, gate);
    }
}

// The output's gradient becomes that of each layer's input in turn.
static void backward(const Node *node, const Pass *pass) {
    const CrossNode *cross = (const CrossNode *)node;
    const Value *x0 = node->inputs[AS_X0].value;
    void *gradient = node->output->gradient;
    for (int i = cross->count - 1; i >= 0; i--) {
        const CrossLayer *layer = &cross->layers[i];
        pass->ops->cross_backward(
            pass->stream,
            &(CrossBackwardArgs){.grid = pass_grid(pass, x0->width),
                                 .sums.first = tensor_gradient(pass, layer->linear.bias),
                                 .x0 = x0->data,
                                 .gate = layer->gate,
                                 .gradient = gradient,
                                 .gate_gradient = layer->gate_gradient,
                                 .x0_gradient = input_gradient(&node->inputs[AS_X0]),
                                 .accumulate = i + 1 < cross->count});
        if (layer->projected) {
            matmul_run(pass, linear_backward(pass, &layer->linear, layer->gate_gradient,
                                             layer->projected_gradient));
        }

        MatmulArgs back =
            layer->projected
                ? linear_backward(pass, &layer->projection, layer->projected_gradient, gradient)
                : linear_backward(pass, &layer->linear, layer->gate_gradient, gradient);
        back.epilogue.addend = gradient;
        matmul_run(pass, back);
    }
}

static void weight_gradients(const Node *node, const Pass *pass) {
    const CrossNode *cross = (const CrossNode *)node;
    for (const CrossLayer *layer = cross->layers; layer < cross->layers + cross->count; layer++) {
        matmul_run(pass, linear_weight_gradient(pass, &layer->linear, linear_input(layer),
                                                layer->gate_gradient));
        if (layer->projected) {
            matmul_run(pass, linear_weight_gradient(pass, &layer->projection, layer->input->data,
                                                    layer->projected_gradient));
        }
    }
}

static void add_layer(Graph *graph, CrossLayer *layer, const char *name, int width, int rank) {
    if (rank) {
        layer->projection = linear_add(graph, name, "projection",
                                       (Tensor){.rows = rank, .columns = width}, DENSE_INIT_XAVIER);
        graph_add_matrix(graph, &layer->projected, rank);
        graph_add_gradient(graph, &layer->projected_gradient, rank);
    }
    layer->linear =
        linear_add(graph, name, "weight", (Tensor){.rows = width, .columns = rank ? rank : width},
                   DENSE_INIT_XAVIER);
    linear_add_bias(graph, &layer->linear, name, DENSE_INIT_XAVIER);
    graph_add_matrix(graph, &layer->gate, width);
    graph_add_gradient(graph, &layer->gate_gradient, width);
    layer->output = graph_add_value(graph, width);
}

Value *net_cross(Graph *graph, Value *x0, const char *name, int layers, int rank) {
    static const NodeKind kind = {.name = "cross",
                                  .forward = forward,
                                  .backward = backward,
                                  .weight_gradients = weight_gradients,
                                  .in_place = true};
    REQUIRE(!x0->fields && layers > 0);
    CrossNode *cross =
        graph_add_node(graph, &kind, sizeof *cross + (size_t)layers * sizeof(CrossLayer), x0, x0);
    cross->count = layers;
    for (int i = 0; i < layers; i++) {
        cross->layers[i].input = i > 0 ? cross->layers[i - 1].output : x0;
        add_layer(graph, &cross->layers[i], text_format("%s/%d", name, i), x0->width, rank);
    }
    return cross->node.output;
}
