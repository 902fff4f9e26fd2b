// A linear model: a weight for each id and each dense value. Its rows hold nothing else.
#include "mlp/models/models.h"

static void build(Graph *graph, UNUSED const ModelSpec *spec) {
    Value *dense = net_dense(graph);
    add_heads(graph, 0, (HeadSpec){.hidden = dense, .terms = first_order_sum(graph)});
}

const ModelKind model_linear = {.build = build, .keys = (const char *[]){NULL}};
