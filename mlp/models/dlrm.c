// DLRM: a bottom MLP of the dense values, its interaction with the features, and a top MLP.
#include "mlp/models/models.h"

static void build(Graph *graph, const ModelSpec *spec) {
    Value *dense = net_dense(graph);
    if (dense && spec->bottom_mlp.count == 0) {
        graph_refuse(graph, "model.bottom_mlp", "the data has dense columns, so it needs a layer");
    }
    Value *bottom = net_mlp(graph, dense,
                            (MlpSpec){.name = "bottom",
                                      .widths = spec->bottom_mlp,
                                      .dropout = spec->bottom_dropout,
                                      .batch_norm = spec->batch_norm,
                                      .plain_end = true});
    bool dot = spec->interaction == INTERACTION_DOT;
    if (dot && bottom && bottom->width != spec->embedding_dim) {
        graph_refuse(
            graph, "model.bottom_mlp",
            "for the dot interaction its last width, %d, must equal model.embedding_dim, %d",
            bottom->width, spec->embedding_dim);
    }
    Value *x = dot ? net_dot(graph, bottom, embeddings_as_fields(graph, 0), spec->dot_diagonal)
                   : embeddings_flat(graph, bottom);
    if (spec->interaction == INTERACTION_CROSS) {
        x = net_cross(graph, x, "cross", spec->cross_layers, spec->cross_rank);
    }
    x = net_mlp(graph, x, top_mlp(spec, "top"));
    add_heads(graph, spec->top_mlp.count, (HeadSpec){.hidden = x});
}

const ModelKind model_dlrm = {.build = build,
                              .keys = (const char *[]){"embedding_dim", "bottom_mlp",
                                                       "bottom_dropout", "interaction",
                                                       "dot_diagonal", "cross_layers", "cross_rank",
                                                       "top_mlp", "dropout", "batch_norm", NULL}};
