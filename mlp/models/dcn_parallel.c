// DCNv2 in its parallel form: cross layers and an MLP read the same input, and the output layer
// both.
#include "mlp/models/models.h"

static void build(Graph *graph, const ModelSpec *spec) {
    require_layer(graph, "model.top_mlp", spec->top_mlp);
    Value *input = embeddings_flat(graph, net_dense(graph));
    Value *crossed = net_cross(graph, input, "cross", spec->cross_layers, spec->cross_rank);
    Value *deep = net_mlp(graph, input, top_mlp(spec, "top"));
    add_heads(graph, spec->top_mlp.count, (HeadSpec){.hidden = net_concat(graph, crossed, deep)});
}

const ModelKind model_dcn_parallel = {.build = build,
                                      .keys = (const char *[]){"embedding_dim", "top_mlp",
                                                               "dropout", "batch_norm",
                                                               "cross_layers", "cross_rank", NULL}};
