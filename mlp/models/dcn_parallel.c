// DCNv2 in its parallel form: cross layers and an MLP read the same input, and the output layer
// both.
#include "mlp/models/models.h"

static void build(Graph *graph, const ModelSpec *spec) {
    Value *dense = net_dense(graph), *input = net_concat(graph, dense, net_features(graph));
    if (spec->top_mlp.count == 0) {
        graph_refuse(graph, "model.top_mlp", "the model dcn_parallel needs a layer");
    }
    Value *crossed = net_cross(graph, input, "cross", spec->cross_layers, spec->cross_rank);
    Value *deep = net_mlp(graph, input,
                          (MlpSpec){.name = "top",
                                    .widths = spec->top_mlp,
                                    .dropout = spec->dropout,
                                    .batch_norm = spec->batch_norm});
    net_head(graph, net_concat(graph, crossed, deep), &graph->spec.task, "top",
             spec->top_mlp.count);
}

const ModelKind model_dcn_parallel = {
    .build = build,
    .keys =
        (const char *[]){"cross_layers", "cross_rank", "top_mlp", "dropout", "batch_norm", NULL}};
