// A factorization machine's sums over the fields.
#include "mlp/graph/pass.h"
#include "mlp/nodes/nodes.h"

typedef struct FmNode {
    Node node;
    int pairs;
} FmNode;

static FmArgs args_of(const Node *node, const Pass *pass) {
    return (FmArgs){.grid = value_grid(pass, node->output),
                    .input = value_vectors(node->inputs[0].value),
                    .pairs = ((const FmNode *)node)->pairs,
                    .output = node->output->data,
                    .gradient = node->output->gradient,
                    .to = input_destination(&node->inputs[0])};
}

static void forward(const Node *node, const Pass *pass) {
    FmArgs args = args_of(node, pass);
    pass->ops->fm_forward(pass->stream, &args);
}

static void backward(const Node *node, const Pass *pass) {
    FmArgs args = args_of(node, pass);
    pass->ops->fm_backward(pass->stream, &args);
}

static void describe(const Node *node, Json *entry) {
    JSON_SET(entry, {"fields", json_integer(node->inputs[0].value->fields)},
             {"width", json_integer(node->output->width)},
             {"pairs", json_integer(((const FmNode *)node)->pairs)});
}

Value *net_fm(Graph *graph, Value *fields, int pairs) {
    static const NodeKind kind = {.name = "fm",
                                  .forward = forward,
                                  .backward = backward,
                                  .describe = describe,
                                  .delivery = DELIVERY_ADDS};
    FmNode *fm = graph_add_node(graph, &kind, sizeof *fm, fields, NULL);
    fm->pairs = pairs;
    for (int i = 0; i < value_columns(fields); i++) {
        if (fields->origins[i].column) {
            graph->summed[fields->origins[i].column - graph->spec.columns] = true;
        }
    }
    return graph_add_value(graph, fields->width);
}
