// A factorization machine: the linear model, and the products of all pairs of embeddings.
#include "mlp/models/models.h"

static void build(Graph *graph, const ModelSpec *spec) {
    Value *dense = net_dense(graph), *fields = embeddings_as_fields(graph, spec->first_order_width);
    add_heads(graph, 0,
              (HeadSpec){.hidden = dense, .terms = net_fm(graph, fields, spec->embedding_dim)});
}

const ModelKind model_fm = {.build = build,
                            .keys = (const char *[]){"embedding_dim", NULL},
                            .extra_parts = first_order_parts};
