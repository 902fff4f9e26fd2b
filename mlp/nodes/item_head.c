// The output layer that is the item table itself: a logit is the cosine of a token's output and an
// item's embedding, over the temperature. The softmax of the next item is over draws or over all.
#include "mlp/nodes/head.h"
#include "mlp/nodes/nodes.h"
#include "runtime/base/random.h"

// Of tokens by candidates that are held at a time. In bf16 they fit an H100's cache.
enum { MOST_CELLS = 1 << 24 };

typedef struct ItemHead {
    Node node;
    const Task *task;
    uint64_t seed;
    void *outputs, *targets, *candidates; // of length 1
    void *output_gradient;
    float *candidate_gradient, *losses, *target_factors;
    int64_t cells;
    float *products;   // [cells], unless each position draws
    void *derivatives; // [cells]
} ItemHead;

static UnitVectorsArgs units_of(const ItemHead *head, const Pass *pass, int list) {
    const NetBatch *batch = pass->batch;
    const NodeInput *x = &head->node.inputs[0];
    const Features *features = &batch->histories[list].features;
    UnitVectorsArgs args = {.grid = value_grid(pass, x->value),
                            .rows = {.vectors = features->vectors,
                                     .index = features->index,
                                     .present = batch->histories->rows,
                                     .count = batch->tokens},
                            .factors = head->target_factors,
                            .input_gradient = features->gradient};
    if (list == LIST_INPUTS) { // what has become of them
        args.rows.vectors = x->value->data;
        args.rows.index = NULL;
        args.output = head->outputs;
        args.gradient = head->output_gradient;
        args.gradient_type = args.grid.type;
        args.other = head->targets;
        args.input_gradient = input_gradient(x);
    } else if (list == LIST_TARGETS) {
        args.output = head->targets;
        args.other = head->outputs;
    } else {
        args.grid.rows = args.rows.count = batch->next.candidates;
        args.rows.present = NULL;
        args.output = head->candidates;
        args.gradient = head->candidate_gradient;
        args.gradient_type = TYPE_F32;
    }
    return args;
}

// Of the tokens from `first` on.
static ItemLoss item_loss(const ItemHead *head, const Pass *pass, int first, int count) {
    const NetBatch *batch = pass->batch;
    Grid grid = value_grid(pass, head->node.inputs[0].value);
    size_t before = (size_t)first * (size_t)grid.width * type_size(grid.type);
    grid.rows = count;
    return (ItemLoss){.grid = grid,
                      .rows = batch->histories->rows + first,
                      .outputs = (char *)head->outputs + before,
                      .targets = (char *)head->targets + before,
                      .target_keys = batch->histories[LIST_TARGETS].features.index + first,
                      .candidate_keys = batch->histories[LIST_CANDIDATES].features.index,
                      .candidates = batch->next.candidates,
                      .sharpness = (float)(1 / pass->graph->spec.model.temperature),
                      .scale = batch->next.loss_scale,
                      .losses = head->losses + first,
                      .target_factors = head->target_factors + first};
}

static void share_candidates(const ItemHead *head, const Pass *pass, int first, int count) {
    ItemLoss loss = item_loss(head, pass, first, count);
    int width = loss.grid.width, candidates = padded(loss.candidates);
    ptrdiff_t before = (const char *)loss.outputs - (char *)head->outputs;
    matmul_run(pass, (MatmulArgs){.m = count,
                                  .n = candidates,
                                  .k = width,
                                  .a = loss.outputs,
                                  .b = head->candidates,
                                  .c = head->products,
                                  .b_transposed = true,
                                  .c_type = TYPE_F32});
    pass->ops->shared_softmax(pass->stream, &(SharedSoftmaxArgs){.loss = loss,
                                                                 .products = head->products,
                                                                 .gradient = head->derivatives});
    matmul_run(pass, (MatmulArgs){.m = count,
                                  .n = width,
                                  .k = candidates,
                                  .a = head->derivatives,
                                  .b = head->candidates,
                                  .c = (char *)head->output_gradient + before,
                                  .c_type = loss.grid.type});
    matmul_run(pass, (MatmulArgs){.m = candidates,
                                  .n = width,
                                  .k = count,
                                  .a = head->derivatives,
                                  .b = loss.outputs,
                                  .c = head->candidate_gradient,
                                  .a_transposed = true,
                                  .c_type = TYPE_F32,
                                  .epilogue.addend = first > 0 ? head->candidate_gradient : NULL});
}

// It goes on to the gradients of the unit vectors, so that no logit need be kept.
static void take_loss(const ItemHead *head, const Pass *pass) {
    const NetSpec *spec = &pass->graph->spec;
    int tokens = pass->batch->tokens, candidates = padded(pass->batch->next.candidates);
    for (int list = 0; list < NEXT_ITEM_LISTS; list++) {
        UnitVectorsArgs units = units_of(head, pass, list);
        units.grid.rows = list == LIST_CANDIDATES ? candidates : tokens;
        pass->ops->unit_vectors(pass->stream, &units);
    }
    if (spec->model.sampling == SAMPLING_POSITION) {
        pass->ops->sampled_softmax(
            pass->stream,
            &(SampledSoftmaxArgs){.loss = item_loss(head, pass, 0, tokens),
                                  .places = pass_token_places(pass, head->seed),
                                  .draws = spec->model.negatives,
                                  .precision = spec->precision,
                                  .vectors = head->candidates,
                                  .output_gradient = head->output_gradient,
                                  .candidate_gradient = head->candidate_gradient,
                                  .workspace = head->derivatives,
                                  .workspace_bytes =
                                      head->cells * (int64_t)type_size(pass->graph->type)});
        return;
    }
    int step = piece_tokens(tokens, head->cells / candidates);
    for (int first = 0; first < tokens; first += step) {
        share_candidates(head, pass, first, MIN(step, tokens - first));
    }
}

static void forward(const Node *node, const Pass *pass) {
    const ItemHead *head = (const ItemHead *)node;
    const Value *x = node->inputs[0].value;
    if (pass->training) {
        take_loss(head, pass);
        return;
    }
    pass->ops->unit_vectors(
        pass->stream,
        &(UnitVectorsArgs){
            .grid = {.rows = pass->samples, .width = padded(x->width), .type = pass->graph->type},
            .rows = {.vectors = x->data,
                     .index = pass->batch->next.last_tokens,
                     .count = pass->samples},
            .scores = pass->batch->scores,
            .columns = x->width});
}

static void backward(const Node *node, const Pass *pass) {
    for (int list = 0; list < NEXT_ITEM_LISTS; list++) {
        UnitVectorsArgs units = units_of((const ItemHead *)node, pass, list);
        pass->ops->unit_vectors_backward(pass->stream, &units);
    }
}

static void total_loss(const Node *node, const Pass *pass) {
    const ItemHead *head = (const ItemHead *)node;
    head_add_loss(head->task, pass, head->losses);
}

void net_item_head(Graph *graph, const Task *task, Value *x) {
    static const NodeKind kind = {
        .name = "item_head", .forward = forward, .backward = backward, .total_loss = total_loss};
    const ModelSpec *spec = &graph->spec.model;
    ItemHead *head = graph_add_node(graph, &kind, sizeof *head, x, NULL);
    head->task = task;
    head->seed = random_seed_for(graph->spec.seed, "draws");
    int64_t candidates = padded(model_candidates(spec)), size = (int64_t)type_size(graph->type);
    int64_t least = MAX(TOKEN_GROUP * candidates, 4L * MOST_DRAWS); // a draw takes 8 bytes
    head->cells =
        MAX(MIN(round_up(graph->max_tokens, TOKEN_GROUP) * candidates, MOST_CELLS), least);
    graph_add_gradient(graph, &head->outputs, x->width);
    graph_add_gradient(graph, &head->targets, x->width);
    graph_add_gradient(graph, &head->output_gradient, x->width);
    graph_add_training_buffer(graph, &head->candidates, candidates * padded(x->width) * size);
    graph_add_training_buffer(graph, &head->candidate_gradient, candidates * padded(x->width) * 4);
    graph_add_training_buffer(graph, &head->losses, 4L * graph->max_tokens);
    graph_add_training_buffer(graph, &head->target_factors, 4L * graph->max_tokens);
    graph_add_training_buffer(graph, &head->derivatives, head->cells * size);
    if (spec->sampling != SAMPLING_POSITION) {
        graph_add_training_buffer(graph, &head->products, head->cells * 4);
    }
}
