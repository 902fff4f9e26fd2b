// A mixture of experts. Its first input is the gate's logits, and the others are the experts.
#include "mlp/graph/pass.h"
#include "mlp/nodes/nodes.h"

static MixtureArgs args_of(const Node *node, const Pass *pass) {
    MixtureArgs args = {.grid = value_grid(pass, node->output),
                        .count = node->input_count - 1,
                        .gate = node->inputs[0].value->data,
                        .output = node->output->data,
                        .gate_gradient = input_gradient(&node->inputs[0]),
                        .gradient = node->output->gradient};
    for (int expert = 0; expert < args.count; expert++) {
        args.experts[expert] = node->inputs[1 + expert].value->data;
        args.to[expert] = input_destination(&node->inputs[1 + expert]);
    }
    return args;
}

static void forward(const Node *node, const Pass *pass) {
    MixtureArgs args = args_of(node, pass);
    pass->ops->mixture(pass->stream, &args);
}

static void backward(const Node *node, const Pass *pass) {
    MixtureArgs args = args_of(node, pass);
    REQUIRE(node->inputs[0].value->writers == 1);
    pass->ops->mixture_gate(pass->stream, &args);
    pass->ops->mixture_backward(pass->stream, &args);
}

Value *net_mixture(Graph *graph, Value *gate, Value *const *experts) {
    static const NodeKind kind = {
        .name = "mixture", .forward = forward, .backward = backward, .delivery = DELIVERY_ADDS};
    REQUIRE(gate->width <= MOST_EXPERTS);
    graph_add_node(graph, &kind, sizeof(Node), gate, experts[0]);
    for (int expert = 1; expert < gate->width; expert++) {
        graph_add_input(graph, experts[expert]);
    }
    Value *y = graph_add_value(graph, experts[0]->width);
    origins_follow(y, experts[0]);
    return y;
}
