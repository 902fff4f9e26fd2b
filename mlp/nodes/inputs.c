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
    Value *y = graph_add_value(graph, graph->spec.dense);
    origins_of_dense(graph, y);
    return y;
}

typedef struct FeaturesNode {
    Node node;
    int group;
} FeaturesNode;

static void bind(Value *value, const Features *features) {
    value->data = (void *)features->vectors;
    value->index = features->index;
    value->gradient = features->gradient;
}

static void bind_features(const Node *node, const Pass *pass) {
    bind(node->output, &pass->batch->features[((const FeaturesNode *)node)->group]);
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
        for (int c = 0; c < graph->spec.column_count; c++) {
            const NetColumn *column = &graph->spec.columns[c];
            if (column->group == group && !column->is_history) {
                origins_of_column(graph->features[group], column->field, column);
            }
        }
    }
    return graph->features[group];
}

typedef struct HistoryNode {
    Node node;
    int column;
} HistoryNode;

const PackedHistory *pass_history(const Pass *pass, const Value *history) {
    int column = ((const HistoryNode *)history->node)->column;
    return &pass->batch->histories[pass->graph->spec.columns[column].field];
}

static void bind_history(const Node *node, const Pass *pass) {
    bind(node->output, &pass_history(pass, node->output)->features);
}

static void describe_history(const Node *node, Json *entry) {
    json_set(entry, "column", json_integer(((const HistoryNode *)node)->column));
}

Value *net_history(Graph *graph, int column) {
    static const NodeKind kind = {
        .name = "history", .forward = bind_history, .describe = describe_history, .embeds = true};
    HistoryNode *node = graph_add_node(graph, &kind, sizeof *node, NULL, NULL);
    node->node.per_token = true;
    node->column = column;
    const NetColumn *place = &graph->spec.columns[column];
    Value *y = graph_add_fields(graph, 1, graph->spec.groups[place->group].width);
    origins_of_column(y, 0, place);
    return y;
}
