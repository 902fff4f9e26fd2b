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

typedef struct FeaturesNode {
    Node node;
    int group;
} FeaturesNode;

static void bind_features(const Node *node, const Pass *pass) {
    const Features *features = &pass->batch->features[((const FeaturesNode *)node)->group];
    node->output->data = (void *)features->vectors;
    node->output->index = features->index;
    node->output->gradient = features->gradient;
}

static void describe_features(const Node *node, Json *entry) {
    json_set(entry, "group", json_integer(((const FeaturesNode *)node)->group));
}

Value *net_features(Graph *graph, int group) {
    static const NodeKind kind = {.name = "features",
                                  .forward = bind_features,
                                  .describe = describe_features,
                                  .embeds = true};
    if (!graph->features[group]) {
        FeaturesNode *node = graph_add_node(graph, &kind, sizeof *node, NULL, NULL);
        const FeatureGroup *shape = &graph->spec.groups[group];
        node->group = group;
        graph->features[group] = graph_add_fields(graph, shape->fields, shape->width);
    }
    return graph->features[group];
}
