// DeepFM: a factorization machine beside an MLP of the same embeddings.
#include "mlp/models/models.h"

static void build(Graph *graph, const ModelSpec *spec) {
    require_layer(graph, "model.top_mlp", spec->top_mlp);
    Value *dense = net_dense(graph), *fields = embeddings_as_fields(graph, spec->first_order_width);
    Value *fm = net_fm(graph, fields, spec->embedding_dim);
    Value *deep = net_mlp(graph, embeddings_flat(graph, dense), top_mlp(spec, "top"));
    add_heads(graph, spec->top_mlp.count,
              (HeadSpec){.hidden = beside(graph, deep, dense), .terms = fm});
}

const ModelKind model_deepfm = {
    .build = build,
    .keys = (const char *[]){"embedding_dim", "top_mlp", "dropout", "batch_norm", NULL},
    .extra_parts = first_order_parts};
