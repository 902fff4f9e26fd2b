// The two ends of DIN's attention: from rows to the tokens of a history, and back. The second input
// of both is that history.
#include "mlp/graph/pass.h"
#include "mlp/nodes/nodes.h"

static HistoryTokens tokens_of(const Node *node, const Pass *pass) {
    const Value *history = node->inputs[1].value;
    const PackedHistory *packed = pass_history(pass, history);
    return (HistoryTokens){
        .offsets = packed->offsets, .rows = packed->rows, .vectors = value_vectors(history)};
}

// Of a value of rows or of tokens, whichever of the two the node itself has.
static Grid grid_of(const Pass *pass, const Value *value) {
    Grid grid = pass_grid(pass, value->width);
    grid.rows = value->node->per_token ? pass->batch->tokens : pass->samples;
    return grid;
}

static HistoryPairsArgs pairs_args(const Node *node, const Pass *pass) {
    const Value *queries = node->inputs[0].value;
    return (HistoryPairsArgs){.grid = grid_of(pass, node->output),
                              .history = tokens_of(node, pass),
                              .dim = queries->width,
                              .queries = queries->data,
                              .output = node->output->data,
                              .gradient = node->output->gradient};
}

static void pairs_forward(const Node *node, const Pass *pass) {
    HistoryPairsArgs args = pairs_args(node, pass);
    pass->ops->history_pairs(pass->stream, &args);
}

static void pairs_backward(const Node *node, const Pass *pass) {
    HistoryPairsArgs args = pairs_args(node, pass);
    for (int i = 0; i < 2; i++) {
        args.grid = grid_of(pass, node->inputs[i].value);
        args.to = input_destination(&node->inputs[i]);
        (i ? pass->ops->history_pairs_backward : pass->ops->history_query_backward)(pass->stream,
                                                                                    &args);
    }
}

Value *net_history_pairs(Graph *graph, Value *queries, Value *history) {
    static const NodeKind kind = {.name = "history_pairs",
                                  .forward = pairs_forward,
                                  .backward = pairs_backward,
                                  .delivery = DELIVERY_ADDS};
    REQUIRE(!queries->fields && queries->width <= history->width);
    graph_add_node(graph, &kind, sizeof(Node), queries, history);
    Value *y = graph_add_value(graph, 4 * queries->width);
    for (int i = 0; i < y->width; i++) {
        y->origins[i].label ^= history->origins[0].label;
    }
    return y;
}

typedef struct PoolNode {
    Node node;
    float *weights;
} PoolNode;

static HistoryPoolArgs pool_args(const Node *node, const Pass *pass) {
    return (HistoryPoolArgs){.history = tokens_of(node, pass),
                             .scores = node->inputs[0].value->data,
                             .weights = ((const PoolNode *)node)->weights,
                             .output = node->output->data,
                             .gradient = node->output->gradient};
}

static void pool_forward(const Node *node, const Pass *pass) {
    HistoryPoolArgs args = pool_args(node, pass);
    args.grid = pass_grid(pass, 1);
    pass->ops->history_softmax(pass->stream, &args);
    args.grid = grid_of(pass, node->output);
    pass->ops->history_pool(pass->stream, &args);
}

static void pool_backward(const Node *node, const Pass *pass) {
    HistoryPoolArgs args = pool_args(node, pass);
    for (int i = 0; i < 2; i++) {
        args.grid = grid_of(pass, node->inputs[i].value);
        args.to = input_destination(&node->inputs[i]);
        (i ? pass->ops->history_pool_backward : pass->ops->history_score_backward)(pass->stream,
                                                                                   &args);
    }
}

Value *net_history_pool(Graph *graph, Value *scores, Value *history) {
    static const NodeKind kind = {.name = "history_pool",
                                  .forward = pool_forward,
                                  .backward = pool_backward,
                                  .delivery = DELIVERY_ADDS};
    REQUIRE(scores->node->per_token && value_columns(scores) == 1);
    PoolNode *pool = graph_add_node(graph, &kind, sizeof *pool, scores, history);
    pool->node.per_token = false;
    graph_add_buffer(graph, &pool->weights, graph->max_tokens * (int64_t)sizeof(float));
    Value *y = graph_add_value(graph, history->width);
    origins_copy(y, 0, history);
    return y;
}
