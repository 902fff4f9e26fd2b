// FinalNet: the mean of two blocks of self-products, the first of which also reads gated fields.
#include "mlp/models/models.h"

// Swaps the fields and the width, and keeps the result in fields or as one matrix.
static Value *transpose(Graph *graph, Value *x, bool flat) {
    Selection selection = {0};
    for (int i = 0; i < value_columns(x); i++) {
        selection_add(graph, &selection, x, i % x->fields * x->width + i / x->fields, 1);
    }
    return net_select(graph, &selection, flat ? 0 : x->width);
}

// E (G E + c), where G works across the fields. It starts as E.
static Value *gated_fields(Graph *graph) {
    Value *across = transpose(graph, embeddings_as_fields(graph, 0), false);
    Value *gate = net_affine(graph, across,
                             (AffineSpec){.name = "gate", .width = across->width, .like = across});
    graph_tensor(graph, "gate", "weight")->filling = FILL_ZEROS;
    graph_tensor(graph, "gate", "bias")->filling = FILL_ONES;
    return transpose(graph, net_multiply(graph, across, gate), true);
}

static Value *block(Graph *graph, Value *x, MlpSpec spec, const char *key) {
    require_layer(graph, key, spec.widths);
    for (int i = 0; i < spec.widths.count; i++) {
        if (spec.widths.items[i] % 2 != 0) {
            graph_refuse(graph, key,
                         "finalnet halves each layer, so its width must be even, not %d",
                         spec.widths.items[i]);
        }
    }
    spec.self_product = true;
    return net_mlp(graph, x, spec);
}

static void build(Graph *graph, const ModelSpec *spec) {
    Value *x = embeddings_flat(graph, net_dense(graph));
    Value *first = block(graph, net_concat(graph, x, gated_fields(graph)), top_mlp(spec, "top"),
                         "model.top_mlp");
    Value *second = block(graph, x, second_mlp(spec), "model.second_mlp");
    add_heads(graph, spec->top_mlp.count, (HeadSpec){.hidden = first, .second = second});
}

const ModelKind model_finalnet = {.build = build,
                                  .keys = (const char *[]){"embedding_dim", "top_mlp", "dropout",
                                                           "batch_norm", "second_mlp",
                                                           "second_dropout", NULL}};
