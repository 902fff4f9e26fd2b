// Products of two values, element by element.
#include "mlp/graph/pass.h"
#include "mlp/nodes/nodes.h"

typedef struct MultiplyNode {
    Node node;
    bool gate;
} MultiplyNode;

static MultiplyArgs args_of(const Node *node, const Pass *pass) {
    return (MultiplyArgs){
        .grid = value_grid(pass, node->output),
        .a = node->inputs[0].value->data,
        .b = node->inputs[1].value->data,
        .gate = ((const MultiplyNode *)node)->gate,
        .output = node->output->data,
        .gradient = node->output->gradient,
        .to = {input_destination(&node->inputs[0]), input_destination(&node->inputs[1])}};
}

static void forward(const Node *node, const Pass *pass) {
    MultiplyArgs args = args_of(node, pass);
    pass->ops->multiply(pass->stream, &args);
}

static void backward(const Node *node, const Pass *pass) {
    MultiplyArgs args = args_of(node, pass);
    pass->ops->multiply_backward(pass->stream, &args);
}

static Value *add(Graph *graph, Value *a, Value *b, bool gate) {
    static const NodeKind kinds[] = {
        {.name = "multiply", .forward = forward, .backward = backward, .delivery = DELIVERY_ADDS},
        {.name = "gate", .forward = forward, .backward = backward, .delivery = DELIVERY_ADDS}};
    REQUIRE(a->width == b->width && a->fields == b->fields);
    REQUIRE(!a->node->kind->embeds && !b->node->kind->embeds);
    MultiplyNode *multiply = graph_add_node(graph, &kinds[gate], sizeof *multiply, a, b);
    multiply->gate = gate;
    Value *y = graph_add_fields(graph, a->fields, a->width);
    origins_scale(y, a);
    return y;
}

Value *net_multiply(Graph *graph, Value *a, Value *b) {
    return add(graph, a, b, false);
}

Value *net_gate(Graph *graph, Value *a, Value *b) {
    return add(graph, a, b, true);
}
