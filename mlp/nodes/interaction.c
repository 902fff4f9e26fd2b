// The nodes that make one matrix of another and the features: `concat` and `dot`.
#include "mlp/graph/pass.h"
#include "mlp/nodes/nodes.h"

typedef struct InteractionNode {
    Node node;
    bool diagonal;
} InteractionNode;

static InteractArgs args_of(const Node *node, const Pass *pass) {
    const Value *a = node->inputs[0].value, *b = node->inputs[1].value, *y = node->output;
    return (InteractArgs){
        .grid = pass_grid(pass, y->width),
        .columns = MAX(b->fields, 1),
        .dim = b->width,
        .diagonal = ((const InteractionNode *)node)->diagonal,
        .features = {.vectors = b->data,
                     .index = b->index,
                     .gradient = input_gradient(&node->inputs[1])},
        .bottom = a ? a->data : NULL,
        .bottom_width = a ? a->width : 0,
        .output = y->data,
        .gradient = y->gradient,
        .masks = {input_epilogue(&node->inputs[0]).mask, input_epilogue(&node->inputs[1]).mask},
        .bottom_gradient = a ? input_gradient(&node->inputs[0]) : NULL};
}

static void dot_forward(const Node *node, const Pass *pass) {
    InteractArgs args = args_of(node, pass);
    pass->ops->dot_forward(pass->stream, &args);
}

static void dot_backward(const Node *node, const Pass *pass) {
    InteractArgs args = args_of(node, pass);
    pass->ops->dot_backward(pass->stream, &args);
}

// In the features' own memory, only the first matrix has to move.
static InteractArgs concat_args(const Node *node, const Pass *pass) {
    InteractArgs args = args_of(node, pass);
    args.columns = node->output == pass->graph->in_features ? 0 : args.columns;
    return args;
}

static void concat_forward(const Node *node, const Pass *pass) {
    if (node->output == pass->graph->in_features) {
        node->output->data = node->inputs[1].value->data;
        node->output->gradient = node->inputs[1].value->gradient;
    }
    InteractArgs args = concat_args(node, pass);
    pass->ops->cat_forward(pass->stream, &args);
}

static void concat_backward(const Node *node, const Pass *pass) {
    InteractArgs args = concat_args(node, pass);
    pass->ops->cat_backward(pass->stream, &args);
}

static Value *add_output(Graph *graph, const Value *a, int64_t width) {
    width += a ? a->width : 0;
    graph_check_width(graph, width);
    return graph_add_value(graph, (int)width);
}

Value *net_concat(Graph *graph, Value *a, Value *b) {
    static const NodeKind kind = {.name = "concat",
                                  .forward = concat_forward,
                                  .backward = concat_backward,
                                  .delivery = DELIVERY_MASKS};
    REQUIRE(!a || !a->fields);
    graph_add_node(graph, &kind, sizeof(InteractionNode), a, b);
    Value *y = add_output(graph, a, (int64_t)MAX(b->fields, 1) * b->width);
    origins_copy(y, origins_copy(y, 0, a), b);
    if (graph->spec.only_bags && a && b->node->kind->embeds && a->width == b->width &&
        b->width % 8 == 0) {
        graph->in_features = y;
    }
    return y;
}

static void describe_dot(const Node *node, Json *entry) {
    json_set(entry, "diagonal", json_flag(((const InteractionNode *)node)->diagonal));
}

static ColumnOrigin feature_origin(const Value *bottom, const Value *features, int feature) {
    int field = feature - (bottom != NULL);
    return field < 0 ? bottom->origins[0] : features->origins[(ptrdiff_t)field * features->width];
}

Value *net_dot(Graph *graph, Value *bottom, Value *features, bool diagonal) {
    static const NodeKind kind = {.name = "dot",
                                  .forward = dot_forward,
                                  .backward = dot_backward,
                                  .describe = describe_dot,
                                  .delivery = DELIVERY_MASKS};
    int count = features->fields + (bottom != NULL);
    REQUIRE(features->fields && (!bottom || bottom->width == features->width));
    if (count > NET_MAX_DOT_FEATURES) {
        graph_refuse(graph, "model.interaction", "dot takes at most %d features, and there are %d",
                     NET_MAX_DOT_FEATURES, count);
    }
    if (count + diagonal < 2) {
        graph_refuse(graph, "model.interaction",
                     "dot needs two features, and there is one; choose cat");
    }
    InteractionNode *dot = graph_add_node(graph, &kind, sizeof *dot, bottom, features);
    dot->diagonal = diagonal;
    Value *y = add_output(graph, bottom, count * (diagonal ? count + 1 : count - 1) / 2);
    ColumnOrigin *pair = y->origins + origins_copy(y, 0, bottom);
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < i + diagonal; j++) {
            *pair++ = origin_of_product(feature_origin(bottom, features, i),
                                        feature_origin(bottom, features, j));
        }
    }
    return y;
}
