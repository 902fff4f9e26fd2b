#include "mlp/graph/pass.h"

float *tensor_values(const Pass *pass, const Tensor *tensor) {
    const Weights *weights = pass->weights;
    return tensor ? (tensor->running ? weights->running : weights->flat[ARRAY_WEIGHTS]) +
                        tensor->offset
                  : NULL;
}

float *tensor_gradient(const Pass *pass, const Tensor *tensor) {
    return tensor ? pass->gradient + tensor->offset : NULL;
}

static Epilogue value_epilogue(const Value *value) {
    const NodeKind *kind = value->node->kind;
    Epilogue epilogue =
        kind->gradient_epilogue ? kind->gradient_epilogue(value->node) : (Epilogue){0};
    if (value->relu_layer) {
        epilogue.mask =
            (Mask){.output = value->data, .scale = 1 / (1 - value->dropout), .fired = value->fired};
    }
    return epilogue;
}

Epilogue input_epilogue(const NodeInput *input) {
    Epilogue epilogue = input->finishes ? value_epilogue(input->value) : (Epilogue){0};
    epilogue.addend = input->adds ? input->value->gradient : NULL;
    return epilogue;
}

CellDestination input_destination(const NodeInput *input) {
    return (CellDestination){.values = input->wanted ? input_gradient(input) : NULL,
                             .accumulate = input->adds,
                             .mask = input_epilogue(input).mask};
}

// Does what the writers of a value's gradient have left: their addends, and its epilogue.
static void complete_gradient(const Node *node, const Pass *pass) {
    const Value *value = node->output;
    EpilogueArgs args = {.grid = value_grid(pass, value), .c = value->gradient};
    const NodeInput *addend = value->addends;
    for (; addend && addend->next_addend; addend = addend->next_addend) {
        args.epilogue.addend = addend->own_gradient;
        pass->ops->epilogue(pass->stream, &args);
    }
    args.epilogue = value->finisher ? (Epilogue){0} : value_epilogue(value);
    args.epilogue.addend = addend ? addend->own_gradient : NULL;
    if (addend || args.epilogue.mask.output || args.epilogue.then[0].output) {
        pass->ops->epilogue(pass->stream, &args);
    }
}

// Runs one of a node's passes, over the batch's rows or its tokens.
static void run_node(void (*work)(const Node *, const Pass *), const Node *node, const Pass *pass) {
    NetBatch tokens = *pass->batch;
    tokens.rows = tokens.tokens;
    Pass own = *pass;
    own.batch = node->per_token ? &tokens : pass->batch;
    own.samples = pass->batch->rows;
    work(node, &own);
}

void pass_forward(const Pass *pass, Phase phase) {
    for (int i = 0; i < pass->graph->node_count; i++) {
        const Node *node = pass->graph->nodes[i];
        if (node->phase == phase) {
            run_node(node->kind->forward, node, pass);
        }
    }
}

void pass_backward(const Pass *pass, Phase phase) {
    for (int i = pass->graph->node_count - 1; i >= 0; i--) {
        const Node *node = pass->graph->nodes[i];
        if (node->phase == phase && node->learns && node->output) {
            run_node(complete_gradient, node, pass);
        }
        if (node->phase == phase && node->learns && node->kind->backward) {
            run_node(node->kind->backward, node, pass);
        }
    }
}

void pass_run_layer_gradients(const Pass *pass) {
    if (pass->layer_gradients->count > 0 || pass->layer_gradients->update.count > 0) {
        pass->ops->layer_gradients(pass->stream, pass->layer_gradients);
    }
    pass->layer_gradients->count = 0;
}

void pass_add_layer_gradient(const Pass *pass, int rows, LayerGradient layer) {
    if (rows == 0) {
        size_t bytes = (size_t)layer.out * sizeof(float);
        stream_fill(pass->stream, layer.weights, 0, bytes * (size_t)layer.in);
        stream_fill(pass->stream, layer.bias, 0, layer.bias ? bytes : 0);
        return;
    }
    LayerGradientsArgs *args = pass->layer_gradients;
    if (args->count == MOST_LAYER_GRADIENTS || args->rows != rows) {
        pass_run_layer_gradients(pass);
    }
    args->rows = rows;
    args->layers[args->count++] = layer;
}

void pass_weight_gradients(const Pass *pass, Phase phase, DenseUpdateArgs then) {
    Pass collecting = *pass;
    collecting.layer_gradients = &(LayerGradientsArgs){.precision = pass->graph->spec.precision,
                                                       .beside_rows = phase == PHASE_LATE};
    for (int i = pass->graph->node_count - 1; i >= 0; i--) {
        const Node *node = pass->graph->nodes[i];
        if (node->phase == phase && node->kind->weight_gradients) {
            run_node(node->kind->weight_gradients, node, &collecting);
        }
    }
    collecting.layer_gradients->update = then;
    pass_run_layer_gradients(&collecting);
}

void pass_total_loss(const Pass *pass) {
    for (int i = 0; i < pass->graph->node_count; i++) {
        const Node *node = pass->graph->nodes[i];
        if (node->kind->total_loss) {
            run_node(node->kind->total_loss, node, pass);
        }
    }
}
