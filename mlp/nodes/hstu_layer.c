// A layer of HSTU: [U, V, Q, K] = SiLU(LN(x) W), and then x + Linear(dropout(U LN(A V))), where A
// is the causal attention of Q and K.
#include "mlp/nodes/linear.h"
#include "mlp/nodes/nodes.h"
#include "runtime/base/random.h"

enum { PART_U, PART_V, PART_Q, PART_K, PARTS };

#define START_DEVIATION 0.02F // of W and of the attention's biases

typedef struct HstuLayer {
    Node node;
    Linear uvqk, output;
    const Tensor *distance_bias, *time_bias; // the latter may be NULL
    int heads;
    uint64_t seed;
    // In the order of the forward pass. `projected` and `parts` are [tokens][PARTS][width].
    void *normed, *projected, *parts, *mixed, *gated;
    // The first is that of `gated` and later of `normed`, and the last becomes that of `projected`.
    void *gradient, *mixed_gradient, *parts_gradient;
    void *workspace;
} HstuLayer;

static void *part_of(const HstuLayer *layer, const Pass *pass, void *matrix, int part) {
    size_t bytes = (size_t)layer->uvqk.in * type_size(pass->graph->type);
    return matrix ? (char *)matrix + (size_t)part * bytes : NULL;
}

static LayerNormArgs input_norm(const HstuLayer *layer, const Pass *pass) {
    const NodeInput *x = &layer->node.inputs[0];
    return (LayerNormArgs){.grid = value_grid(pass, x->value),
                           .columns = x->value->width,
                           .input = x->value->data,
                           .output = layer->normed,
                           .gradient = layer->gradient,
                           .addend = layer->node.output->gradient,
                           .input_gradient = input_gradient(x)};
}

static SiluArgs activation(const HstuLayer *layer, const Pass *pass, void *output) {
    return (SiluArgs){
        .grid = pass_grid(pass, layer->uvqk.out), .input = layer->projected, .output = output};
}

static AttentionArgs attention(const HstuLayer *layer, const Pass *pass) {
    const ModelSpec *spec = &pass->graph->spec.model;
    const NetBatch *batch = pass->batch;
    return (AttentionArgs){.sequences = pass->samples,
                           .offsets = batch->histories->offsets,
                           .tokens = batch->tokens,
                           .length = spec->max_length,
                           .heads = layer->heads,
                           .width = layer->uvqk.in / layer->heads,
                           .precision = pass->graph->spec.precision,
                           .q = part_of(layer, pass, layer->parts, PART_Q),
                           .k = part_of(layer, pass, layer->parts, PART_K),
                           .v = part_of(layer, pass, layer->parts, PART_V),
                           .pitch = layer->uvqk.out,
                           .distance_bias = tensor_values(pass, layer->distance_bias),
                           .time_bias = tensor_values(pass, layer->time_bias),
                           .times = batch->next.times,
                           .next_times = batch->next.next_times,
                           .output = layer->mixed};
}

static LayerNormArgs gate(const HstuLayer *layer, const Pass *pass) {
    const Value *y = layer->node.output;
    return (LayerNormArgs){.grid = value_grid(pass, y),
                           .columns = y->width,
                           .input = layer->mixed,
                           .gate = part_of(layer, pass, layer->parts, PART_U),
                           .gate_pitch = layer->uvqk.out,
                           .places = pass_token_places(pass, layer->seed),
                           .dropout = pass->training ? (float)pass->graph->spec.model.dropout : 0,
                           .output = layer->gated,
                           .gradient = layer->gradient,
                           .input_gradient = layer->mixed_gradient,
                           .gate_gradient = part_of(layer, pass, layer->parts_gradient, PART_U)};
}

static void forward(const Node *node, const Pass *pass) {
    const HstuLayer *layer = (const HstuLayer *)node;
    Type type = pass->graph->type;
    LayerNormArgs norm = input_norm(layer, pass), gating = gate(layer, pass);
    SiluArgs silu = activation(layer, pass, layer->parts);
    AttentionArgs attending = attention(layer, pass);
    MatmulArgs output =
        linear_forward(pass, &layer->output, layer->gated, node->output->data, type);
    pass->ops->layer_norm(pass->stream, &norm);
    matmul_run(pass, linear_forward(pass, &layer->uvqk, layer->normed, layer->projected, type));
    pass->ops->silu(pass->stream, &silu);
    pass->ops->attention(pass->stream, &attending);
    pass->ops->layer_norm(pass->stream, &gating);
    matmul_run(pass, output);
    // A pass of its own: the kernel that cuBLASLt 13.0 takes on Hopper for a bias with an addend
    // can fault while other processes share the GPU.
    pass->ops->epilogue(
        pass->stream,
        &(EpilogueArgs){.grid = norm.grid, .c = output.c, .epilogue.addend = norm.input});
}

static void backward(const Node *node, const Pass *pass) {
    const HstuLayer *layer = (const HstuLayer *)node;
    LayerNormArgs norm = input_norm(layer, pass), gating = gate(layer, pass);
    SiluArgs silu = activation(layer, pass, layer->parts_gradient);
    AttentionArgs attending = attention(layer, pass);
    attending.gradient = layer->mixed_gradient;
    attending.q_gradient = part_of(layer, pass, layer->parts_gradient, PART_Q);
    attending.k_gradient = part_of(layer, pass, layer->parts_gradient, PART_K);
    attending.v_gradient = part_of(layer, pass, layer->parts_gradient, PART_V);
    attending.distance_gradient = tensor_gradient(pass, layer->distance_bias);
    attending.time_gradient = tensor_gradient(pass, layer->time_bias);
    attending.workspace = layer->workspace;
    matmul_run(pass,
               linear_backward(pass, &layer->output, node->output->gradient, layer->gradient));
    pass->ops->layer_norm_backward(pass->stream, &gating);
    pass->ops->attention_backward(pass->stream, &attending);
    pass->ops->silu_backward(pass->stream, &silu);
    matmul_run(pass, linear_backward(pass, &layer->uvqk, layer->parts_gradient, layer->gradient));
    pass->ops->layer_norm_backward(pass->stream, &norm);
}

static void weight_gradients(const Node *node, const Pass *pass) {
    const HstuLayer *layer = (const HstuLayer *)node;
    int tokens = pass->batch->tokens;
    linear_gradients(pass, &layer->output, tokens, layer->gated, node->output->gradient);
    linear_gradients(pass, &layer->uvqk, tokens, layer->normed, layer->parts_gradient);
}

static void describe(const Node *node, Json *entry) {
    json_set(entry, "heads", json_integer(((const HstuLayer *)node)->heads));
}

static void add_weights(Graph *graph, HstuLayer *layer, const char *name, int width) {
    const ModelSpec *spec = &graph->spec.model;
    Tensor small = {.filling = FILL_NORMAL, .scale = START_DEVIATION};
    char *uvqk = text_format("%s/uvqk", name), *output = text_format("%s/output", name);
    layer->uvqk =
        linear_add(graph, uvqk, "weight",
                   (Tensor){.rows = (int64_t)PARTS * width, .columns = width, .parts = PARTS},
                   DENSE_INIT_XAVIER);
    graph_tensor(graph, uvqk, "weight")->scale = START_DEVIATION;
    small.rows = spec->max_length;
    layer->distance_bias = graph_add_tensor(graph, text_format("%s/distance", name), "bias", small);
    small.rows = TIME_BUCKETS;
    layer->time_bias =
        spec->times ? graph_add_tensor(graph, text_format("%s/time", name), "bias", small) : NULL;
    layer->output = linear_add(graph, output, "weight", (Tensor){.rows = width, .columns = width},
                               DENSE_INIT_UNIFORM);
    linear_add_bias(graph, &layer->output, output, DENSE_INIT_UNIFORM);
    graph_tensor(graph, output, "weight")->scale *= sqrtf(3); // Xavier's bound
}

Value *net_hstu_layer(Graph *graph, Value *x, const char *name) {
    static const NodeKind kind = {.name = "hstu",
                                  .forward = forward,
                                  .backward = backward,
                                  .weight_gradients = weight_gradients,
                                  .describe = describe};
    const ModelSpec *spec = &graph->spec.model;
    HstuLayer *layer = graph_add_node(graph, &kind, sizeof *layer, x, NULL);
    layer->heads = spec->heads;
    layer->seed = graph_dropout_seed(graph, name);
    add_weights(graph, layer, name, x->width);
    graph_add_matrix(graph, &layer->normed, x->width);
    graph_add_matrix(graph, &layer->projected, layer->uvqk.out);
    graph_add_matrix(graph, &layer->parts, layer->uvqk.out);
    graph_add_matrix(graph, &layer->mixed, x->width);
    graph_add_matrix(graph, &layer->gated, x->width);
    graph_add_gradient(graph, &layer->gradient, x->width);
    graph_add_gradient(graph, &layer->mixed_gradient, x->width);
    graph_add_gradient(graph, &layer->parts_gradient, layer->uvqk.out);
    graph_add_training_buffer(
        graph, &layer->workspace,
        attention_workspace_bytes(&(AttentionArgs){.sequences = graph->max_rows,
                                                   .tokens = graph->max_tokens,
                                                   .length = spec->max_length,
                                                   .heads = spec->heads,
                                                   .width = layer->uvqk.in / spec->heads,
                                                   .precision = graph->spec.precision}));
    return graph_add_value(graph, x->width);
}
