// The input of a sequence model: each item's embedding, and a learned vector for its position.
#include "mlp/graph/pass.h"
#include "mlp/nodes/nodes.h"
#include "runtime/base/random.h"

typedef struct PositionsNode {
    Node node;
    const Tensor *positions;
    uint64_t seed;
} PositionsNode;

static EmbedTokensArgs args_of(const Node *node, const Pass *pass) {
    const PositionsNode *own = (const PositionsNode *)node;
    const Value *items = node->inputs[0].value, *x = node->output;
    return (EmbedTokensArgs){
        .grid = value_grid(pass, x),
        .places = pass_token_places(pass, own->seed),
        .sequences = pass->samples,
        .length = (int)own->positions->rows,
        .scale = sqrtf((float)x->width),
        .dropout = pass->training ? (float)pass->graph->spec.model.dropout : 0,
        .items = {.vectors = items->data, .index = items->index, .gradient = items->gradient},
        .positions = tensor_values(pass, own->positions),
        .output = x->data,
        .gradient = x->gradient,
        .position_gradient = pass->training ? tensor_gradient(pass, own->positions) : NULL};
}

static void forward(const Node *node, const Pass *pass) {
    EmbedTokensArgs args = args_of(node, pass);
    pass->ops->embed_tokens(pass->stream, &args);
}

static void backward(const Node *node, const Pass *pass) {
    EmbedTokensArgs args = args_of(node, pass);
    pass->ops->embed_tokens_backward(pass->stream, &args);
}

static void weight_gradients(const Node *node, const Pass *pass) {
    EmbedTokensArgs args = args_of(node, pass);
    pass->ops->position_gradients(pass->stream, &args);
}

Value *net_positions(Graph *graph, Value *history, const char *name) {
    static const NodeKind kind = {.name = "positions",
                                  .forward = forward,
                                  .backward = backward,
                                  .weight_gradients = weight_gradients};
    PositionsNode *node = graph_add_node(graph, &kind, sizeof *node, history, NULL);
    node->seed = graph_dropout_seed(graph, name);
    node->positions = graph_add_tensor(graph, name, "weight",
                                       (Tensor){.rows = graph->spec.model.max_length,
                                                .columns = history->width,
                                                .filling = FILL_NORMAL,
                                                .scale = 1 / sqrtf((float)history->width)});
    return graph_add_value(graph, history->width);
}
