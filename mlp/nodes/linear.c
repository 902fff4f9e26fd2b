#include "mlp/nodes/linear.h"

Linear linear_add(Graph *graph, const char *layer, const char *leaf, Tensor shape, DenseInit init) {
    double in = (double)shape.columns, out = (double)shape.rows;
    shape.filling = init == DENSE_INIT_UNIFORM ? FILL_UNIFORM : FILL_NORMAL;
    shape.scale = (float)sqrt(init == DENSE_INIT_UNIFORM ? 1 / in : 2 / (in + out));
    const Tensor *weight = graph_add_tensor(graph, layer, leaf, shape);
    return (Linear){
        .in = padded(weight->columns), .out = tensor_padded_rows(weight), .weight = weight};
}

void linear_add_bias(Graph *graph, Linear *linear, const char *layer, DenseInit init) {
    Tensor shape = *linear->weight;
    shape.scale =
        (float)sqrt(1 / (double)(init == DENSE_INIT_UNIFORM ? shape.columns : shape.rows));
    shape.filling = init == DENSE_INIT_XAVIER ? FILL_ZEROS : shape.filling;
    shape.columns = 0;
    shape.input = NULL;
    shape.bias_of = linear->weight;
    linear->bias = graph_add_tensor(graph, layer, "bias", shape);
}

void linear_add_bias_alone(Graph *graph, Linear *linear, const char *layer, Tensor shape) {
    int width = padded(shape.rows);
    *linear =
        (Linear){.in = width, .out = width, .bias = graph_add_tensor(graph, layer, "bias", shape)};
    graph_add_training_buffer(graph, &linear->discarded, 4L * width * width);
}

const void *tensor_values_as(const Pass *pass, const Tensor *tensor, Type type) {
    return tensor && type == TYPE_BF16 ? (const void *)(pass->weights->flat_bf16 + tensor->offset)
                                       : tensor_values(pass, tensor);
}

MatmulArgs linear_forward(const Pass *pass, const Linear *linear, const void *x, void *y,
                          Type type) {
    return (MatmulArgs){
        .m = pass->batch->rows,
        .n = linear->out,
        .k = linear->in,
        .a = x,
        .b = tensor_values_as(pass, linear->weight, pass->graph->type),
        .c = y,
        .b_transposed = true,
        .a_sparse = linear->sparse_input,
        .c_type = type,
        .epilogue.bias = tensor_values_as(pass, linear->bias, type),
        .scoring = !pass->training && pass->graph->type == TYPE_F32,
        .b_panels = pass->weights->panels ? pass->weights->panels[linear->weight->number] : NULL};
}

MatmulArgs linear_backward(const Pass *pass, const Linear *linear, const void *dy, void *dx) {
    return (MatmulArgs){.m = pass->batch->rows,
                        .n = linear->in,
                        .k = linear->out,
                        .a = dy,
                        .b = tensor_values_as(pass, linear->weight, pass->graph->type),
                        .c = dx,
                        .a_sparse = linear->sparse_gradient,
                        .c_type = pass->graph->type};
}

MatmulArgs linear_backward_to(const Pass *pass, const Linear *linear, const void *dy,
                              const NodeInput *input) {
    MatmulArgs args = linear_backward(pass, linear, dy, input_gradient(input));
    args.epilogue = input_epilogue(input);
    return args;
}

void matmul_run(const Pass *pass, MatmulArgs args) {
    args.precision = pass->graph->spec.precision;
    if (args.m > 0) {
        pass->ops->matmul(pass->stream, &args);
    }
}

void chain_add(const Pass *pass, MatmulChainArgs *chain, MatmulArgs args) {
    if (chain->count == MOST_CHAINED) {
        chain_run(pass, chain);
    }
    args.precision = pass->graph->spec.precision;
    chain->products[chain->count++] = args;
}

void chain_run(const Pass *pass, MatmulChainArgs *chain) {
    if (chain->count > 0 && chain->products[0].m > 0) {
        pass->ops->matmul_chain(pass->stream, chain);
    }
    chain->count = 0;
}

void linear_gradients(const Pass *pass, const Linear *linear, int rows, const void *x,
                      const void *dy) {
    pass_add_layer_gradient(
        pass, rows,
        (LayerGradient){.in = linear->in,
                        .out = linear->out,
                        .x = linear->weight ? x : dy,
                        .dy = dy,
                        .dy_sparse = linear->sparse_gradient,
                        .weights = linear->weight ? tensor_gradient(pass, linear->weight)
                                                  : linear->discarded,
                        .bias = tensor_gradient(pass, linear->bias_cancels ? NULL : linear->bias)});
}
