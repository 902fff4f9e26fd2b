// HSTU: layers of causal attention over a row's items, which predict the next one at every
// position.
#include "mlp/models/models.h"

static void check(const Graph *graph, const ModelSpec *spec, int width) {
    if (spec->heads > 1 && width % (8 * spec->heads) != 0) {
        graph_refuse(graph, "model.heads",
                     "with %d heads the embeddings' width, %d, must be a multiple of %d",
                     spec->heads, width, 8 * spec->heads);
    }
    if (width / spec->heads > ATTENTION_MAX_HEAD_WIDTH) {
        graph_refuse(graph, "model.heads", "a head would be %d wide, and the limit is %d",
                     width / spec->heads, ATTENTION_MAX_HEAD_WIDTH);
    }
    if (spec->sampling == SAMPLING_POSITION && spec->negatives > MOST_DRAWS) {
        graph_refuse(graph, "model.negatives",
                     "a position may draw %d items; with model.sampling=batch there may be more",
                     MOST_DRAWS);
    }
}

static void build(Graph *graph, const ModelSpec *spec) {
    Value *items = net_history(graph, 0);
    if (items->width != spec->embedding_dim) {
        graph_refuse(graph, "embedding.tables", "HSTU's items are model.embedding_dim wide");
    }
    check(graph, spec, items->width);
    Value *x = net_positions(graph, items, "positions");
    for (int layer = 0; layer < spec->layers; layer++) {
        x = net_hstu_layer(graph, x, text_format("hstu/%d", layer));
    }
    net_item_head(graph, graph->spec.tasks, x);
}

const ModelKind model_hstu = {.build = build,
                              .keys = (const char *[]){"embedding_dim", "layers", "heads",
                                                       "dropout", "times", "sampling", "negatives",
                                                       "candidates", "temperature", NULL}};
