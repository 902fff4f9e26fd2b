// A linear layer on its own, and a learned vector. A layer in blocks spreads its weights along the
// diagonal of a whole matrix, so that it is one product however many blocks there are.
#include "mlp/nodes/linear.h"
#include "mlp/nodes/nodes.h"

typedef struct AffineNode {
    Node node;
    Linear linear;
    int blocks;
    // In blocks: the whole matrix and its gradient, and the maps between it and the weights.
    void *whole;
    float *whole_gradient;
    const int32_t *spread, *collect;
} AffineNode;

static void copy_by_map(const Pass *pass, void *to, int count, const void *from, const int32_t *map,
                        Type type) {
    pass->ops->select_columns(pass->stream,
                              &(SelectArgs){.grid = {.rows = 1, .width = count, .type = type},
                                            .from = {.values = from},
                                            .map = map,
                                            .mapped = count,
                                            .to = {.values = to},
                                            .pitch = count});
}

static void run_product(const AffineNode *affine, const Pass *pass, MatmulArgs product) {
    product.m = value_grid(pass, affine->node.output).rows;
    product.b = affine->whole ? affine->whole : product.b;
    product.b_panels = affine->whole ? NULL : product.b_panels;
    matmul_run(pass, product);
}

static void forward(const Node *node, const Pass *pass) {
    const AffineNode *affine = (const AffineNode *)node;
    const Linear *linear = &affine->linear;
    MatmulArgs product = linear_forward(pass, linear, node->inputs[0].value->data,
                                        node->output->data, pass->graph->type);
    if (affine->whole) {
        copy_by_map(pass, affine->whole, linear->out * linear->in, product.b, affine->spread,
                    pass->graph->type);
    }
    run_product(affine, pass, product);
}

static void backward(const Node *node, const Pass *pass) {
    const AffineNode *affine = (const AffineNode *)node;
    if (node->inputs[0].wanted) {
        run_product(
            affine, pass,
            linear_backward_to(pass, &affine->linear, node->output->gradient, &node->inputs[0]));
    }
}

static void weight_gradients(const Node *node, const Pass *pass) {
    const AffineNode *affine = (const AffineNode *)node;
    const Linear *linear = &affine->linear;
    const void *x = node->inputs[0].value ? node->inputs[0].value->data : NULL;
    int rows = value_grid(pass, node->output).rows;
    if (!affine->whole) {
        linear_gradients(pass, linear, rows, x, node->output->gradient);
        return;
    }
    pass_add_layer_gradient(pass, rows,
                            (LayerGradient){.in = linear->in,
                                            .out = linear->out,
                                            .x = x,
                                            .dy = node->output->gradient,
                                            .weights = affine->whole_gradient,
                                            .bias = tensor_gradient(pass, linear->bias)});
    pass_run_layer_gradients(pass);
    copy_by_map(pass, tensor_gradient(pass, linear->weight),
                linear->out * padded(linear->weight->columns), affine->whole_gradient,
                affine->collect, TYPE_F32);
}

static void describe(const Node *node, Json *entry) {
    JSON_SET(entry, {"blocks", json_integer(((const AffineNode *)node)->blocks)},
             {"fields", json_integer(MAX(node->output->fields, 1))});
}

static void add_blocks(Graph *graph, AffineNode *affine, int in, int out) {
    int block_in = in / affine->blocks, block_out = out / affine->blocks;
    int64_t whole = (int64_t)padded(out) * padded(in),
            held = (int64_t)padded(out) * padded(block_in);
    int32_t *spread = memset(NEW(int32_t, whole), -1, (size_t)whole * sizeof *spread);
    int32_t *collect = memset(NEW(int32_t, held), -1, (size_t)held * sizeof *collect);
    for (int row = 0; row < out; row++) {
        for (int column = 0; column < block_in; column++) {
            int in_whole = row * padded(in) + row / block_out * block_in + column;
            spread[in_whole] = row * padded(block_in) + column;
            collect[spread[in_whole]] = in_whole;
        }
    }
    affine->linear.in = padded(in);
    graph_add_constant(graph, (void *)&affine->spread, spread, 4 * whole);
    graph_add_constant(graph, (void *)&affine->collect, collect, 4 * held);
    graph_add_buffer(graph, &affine->whole, whole * (int64_t)type_size(graph->type));
    graph_add_training_buffer(graph, &affine->whole_gradient, 4 * whole);
}

Value *net_affine(Graph *graph, Value *x, AffineSpec spec) {
    static const NodeKind kind = {.name = "affine",
                                  .forward = forward,
                                  .backward = backward,
                                  .weight_gradients = weight_gradients,
                                  .describe = describe,
                                  .delivery = DELIVERY_PRODUCT};
    DenseInit init = graph->spec.model.initializer;
    AffineNode *affine = graph_add_node(graph, &kind, sizeof *affine, x, NULL);
    affine->blocks = MAX(spec.blocks, 1);
    REQUIRE(x->width % affine->blocks == 0 && spec.width % affine->blocks == 0);
    affine->linear = linear_add(graph, spec.name, "weight",
                                (Tensor){.rows = spec.width,
                                         .columns = x->width / affine->blocks,
                                         .input = affine->blocks > 1 ? NULL : x,
                                         .row_origins = spec.like ? spec.like->origins : NULL},
                                init);
    if (!spec.no_bias) {
        linear_add_bias(graph, &affine->linear, spec.name, init);
    }
    affine->linear.sparse_input = x->relu_layer != NULL;
    if (affine->blocks > 1) {
        add_blocks(graph, affine, x->width, spec.width);
    }
    Value *y = graph_add_fields(graph, x->fields, spec.width);
    if (spec.like) {
        origins_follow(y, spec.like);
    }
    if (spec.no_bias) {
        origins_project(y, x);
    }
    return y;
}

static void repeat_vector(const Node *node, const Pass *pass) {
    const Tensor *vector = ((const AffineNode *)node)->linear.bias;
    EpilogueArgs args = {.grid = value_grid(pass, node->output),
                         .c = node->output->data,
                         .epilogue.bias = tensor_values_as(pass, vector, pass->graph->type)};
    stream_fill(pass->stream, args.c, 0,
                (size_t)args.grid.rows * (size_t)args.grid.width * type_size(args.grid.type));
    pass->ops->epilogue(pass->stream, &args);
}

Value *net_vector(Graph *graph, const char *name, int width) {
    static const NodeKind kind = {
        .name = "vector", .forward = repeat_vector, .weight_gradients = weight_gradients};
    AffineNode *affine = graph_add_node(graph, &kind, sizeof *affine, NULL, NULL);
    // At zero, a ReLU behind it with a zero bias would never learn.
    linear_add_bias_alone(graph, &affine->linear, name,
                          (Tensor){.rows = width, .filling = FILL_NORMAL, .scale = 0.01F});
    Value *y = graph_add_value(graph, width);
    y->vector = affine->linear.bias;
    return y;
}
