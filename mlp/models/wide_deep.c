// Wide & Deep: the linear model beside an MLP of the embeddings.
#include "mlp/models/models.h"

static void build(Graph *graph, const ModelSpec *spec) {
    require_layer(graph, "model.top_mlp", spec->top_mlp);
    Value *dense = net_dense(graph), *wide = first_order_sum(graph);
    Value *deep = net_mlp(graph, embeddings_flat(graph, dense), top_mlp(spec, "top"));
    add_heads(graph, spec->top_mlp.count,
              (HeadSpec){.hidden = beside(graph, deep, dense), .terms = wide});
}

const ModelKind model_wide_deep = {
    .build = build,
    .keys = (const char *[]){"embedding_dim", "top_mlp", "dropout", "batch_norm", NULL},
    .extra_parts = first_order_parts};
