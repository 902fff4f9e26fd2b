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

static ReluBackwardArgs mask_of(const Pass *pass, const Value *value) {
    return (ReluBackwardArgs){.grid = pass_grid(pass, value->width),
                              .sums.first = tensor_gradient(pass, value->bias),
                              .gradient = value->gradient,
                              .output = value->data,
                              .scale = 1 / (1 - value->dropout)};
}

ReluBackwardArgs input_mask(const Pass *pass, const NodeInput *input) {
    return input->masks ? mask_of(pass, input->value)
                        : (ReluBackwardArgs){.gradient = input_gradient(input)};
}

// Does what the writers of the node's gradient have left: their addends, and the mask.
static void complete_gradient(const Pass *pass, const Node *node) {
    const Value *value = node->output;
    Grid grid = pass_grid(pass, value->width);
    grid.rows *= MAX(value->fields, 1);
    const NodeInput *addend = value->addends;
    for (addend = addend && node->kind->reads_addend ? addend->next_addend : addend; addend;
         addend = addend->next_addend) {
        pass->ops->add(pass->stream, &(MultiplyAddArgs){.grid = grid,
                                                        .values = addend->own_gradient,
                                                        .addend = value->gradient,
                                                        .output = value->gradient});
    }
    if (value->relu_layer && !value->masker) {
        ReluBackwardArgs mask = mask_of(pass, value);
        pass->ops->relu_backward(pass->stream, &mask);
    }
}

void pass_forward(const Pass *pass, Phase phase) {
    for (int i = 0; i < pass->graph->node_count; i++) {
        const Node *node = pass->graph->nodes[i];
        if (node->phase == phase) {
            node->kind->forward(node, pass);
        }
    }
}

void pass_backward(const Pass *pass, Phase phase) {
    for (int i = pass->graph->node_count - 1; i >= 0; i--) {
        const Node *node = pass->graph->nodes[i];
        if (node->phase == phase && node->learns && node->output) {
            complete_gradient(pass, node);
        }
        if (node->phase == phase && node->learns && node->kind->backward) {
            node->kind->backward(node, pass);
        }
    }
}

void pass_weight_gradients(const Pass *pass, Phase phase) {
    for (int i = pass->graph->node_count - 1; i >= 0; i--) {
        const Node *node = pass->graph->nodes[i];
        if (node->phase == phase && node->kind->weight_gradients) {
            node->kind->weight_gradients(node, pass);
        }
    }
}
