// Where a batch enters the graph.
#include "mlp/graph/pass.h"
#include "mlp/nodes/nodes.h"

static void convert_dense(const Node *node, const Pass *pass) {
    const Value *y = node->output;
    pass->ops->convert(pass->stream, &(ConvertArgs){.grid = pass_grid(pass, y->width),
                                                    .to = y->data,
                                                    .from = pass->batch->dense,
                                                    .from_type = TYPE_F32,
                                                    .columns = y->width});
}

Value *net_dense(Graph *graph) {
    static const NodeKind kind = {.name = "dense", .forward = convert_dense};
    if (graph->spec.dense == 0) {
        return NULL;
    }
    graph_add_node(graph, &kind, sizeof(Node), NULL, NULL);
    return graph_add_value(graph, graph->spec.dense);
}

static void bind_features(const Node *node, const Pass *pass) {
    const Features *features = &pass->batch->features;
    node->output->data = (void *)features->vectors;
    node->output->index = features->index;
    node->output->gradient = features->gradient;
}

Value *net_features(Graph *graph) {
    static const NodeKind kind = {.name = "features", .forward = bind_features, .embeds = true};
    graph_add_node(graph, &kind, sizeof(Node), NULL, NULL);
    Value *features = graph_add_value(graph, graph->spec.model.embedding_dim);
    features->fields = graph->spec.columns;
    return features;
}
