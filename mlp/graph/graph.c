#include "mlp/graph/graph.h"

Graph *graph_create(const NetSpec *spec, int rank, int ranks) {
    Graph graph = {.spec = *spec,
                   .type = precision_type(spec->precision),
                   .rank = rank,
                   .ranks = ranks,
                   .max_rows = (int)divide_up(spec->batch_size, ranks)};
    return memory_copy(&graph, sizeof graph);
}

void graph_refuse(const Graph *graph, const char *key, const char *format, ...) {
    FORMAT_INTO(cause, format);
    graph->spec.refuse(graph->spec.context, key, cause);
}

void *graph_add_node(Graph *graph, const NodeKind *kind, size_t bytes, Value *a, Value *b) {
    Node *node = *APPEND(graph->nodes, graph->node_count) = memory_alloc(1, bytes);
    *node = (Node){.kind = kind,
                   .inputs = {{.value = a}, {.value = b}},
                   .phase = kind->embeds ? PHASE_LATE : PHASE_EARLY,
                   .learns = kind->embeds};
    for (int i = 0; i < NODE_MAX_INPUTS; i++) {
        const Value *value = node->inputs[i].value;
        node->phase = value ? MAX(node->phase, value->node->phase) : node->phase;
        node->learns |= value && value->node->learns;
    }
    return node;
}

Value *graph_add_value(Graph *graph, int width) {
    Node *node = graph->nodes[graph->node_count - 1];
    node->output = *APPEND(graph->values, graph->value_count) = NEW(Value, 1);
    *node->output = (Value){.width = width, .node = node};
    if (!node->kind->embeds) {
        graph_add_matrix(graph, &node->output->data, width);
    }
    return node->output;
}

Tensor *graph_add_tensor(Graph *graph, const char *layer, const char *leaf, Tensor shape) {
    Node *node = graph->nodes[graph->node_count - 1];
    node->learns = true;
    snprintf(shape.name, sizeof shape.name, "%s/%s", layer, leaf);
    shape.node = node;
    shape.held_rows = shape.sharded ? shape.held_rows : shape.rows;
    shape.state_count = shape.running ? 0 : optimizer_state_count(graph->spec.optimizer.kind);
    return *APPEND(graph->tensors, graph->tensor_count) = memory_copy(&shape, sizeof shape);
}

void graph_add_buffer(Graph *graph, void *pointer, int64_t bytes) {
    *APPEND(graph->buffers, graph->buffer_count) =
        (BufferRequest){.pointer = pointer, .bytes = bytes};
}

void graph_add_training_buffer(Graph *graph, void *pointer, int64_t bytes) {
    graph_add_buffer(graph, pointer, bytes);
    graph->buffers[graph->buffer_count - 1].for_training = true;
}

static int64_t matrix_bytes(const Graph *graph, int width) {
    return (int64_t)graph->max_rows * padded(width) * (int64_t)type_size(graph->type);
}

void graph_add_matrix(Graph *graph, void *pointer, int width) {
    graph_add_buffer(graph, pointer, matrix_bytes(graph, width));
}

void graph_add_gradient(Graph *graph, void *pointer, int width) {
    graph_add_training_buffer(graph, pointer, matrix_bytes(graph, width));
}

static void order_nodes(Graph *graph) {
    Node **added = memory_copy(graph->nodes, (size_t)graph->node_count * sizeof(Node *));
    int count = 0;
    for (Phase phase = PHASE_EARLY; phase <= PHASE_LATE; phase++) {
        for (int i = 0; i < graph->node_count; i++) {
            if (added[i]->phase == phase) {
                added[i]->number = count;
                graph->nodes[count++] = added[i];
            }
        }
    }
}

// Going backward, the first writer of a gradient stores and later ones add, or else leave an
// addend. The last one applies the epilogue, if it can and no addend is still to come. The order is
// fixed, so the bits are.
static void route_gradient(Graph *graph, const Node *node, NodeInput *input) {
    Value *value = input->value;
    bool accumulates = node->kind->delivery >= DELIVERY_ADDS;
    input->wanted = value->node->learns || !accumulates;
    if (!input->wanted) {
        return;
    }
    if (value->writers == 0 && !value->fields) {
        graph_add_gradient(graph, &value->gradient, value->width);
    }
    input->adds = value->writers > 0 && accumulates;
    if (value->fields && value->writers > 0) {
        graph->in_features = NULL;
    }
    if (value->writers++ > 0 && !accumulates) {
        graph_add_gradient(graph, &input->own_gradient,
                           MAX(value->fields, 1) * padded(value->width));
        input->next_addend = value->addends;
        value->addends = input;
    }
    if (value->finisher) {
        value->finisher->finishes = false;
    }
    Delivery needed = value->node->kind->gradient_epilogue ? DELIVERY_PRODUCT : DELIVERY_MASKS;
    input->finishes = node->kind->delivery >= needed && !value->addends;
    value->finisher = input->finishes ? input : NULL;
}

static void place_tensors(Graph *graph, Phase phase, bool sharded) {
    for (int i = 0; i < graph->tensor_count; i++) {
        Tensor *tensor = graph->tensors[i];
        if (tensor->node->phase == phase && tensor->sharded == sharded) {
            int64_t *end = tensor->running ? &graph->running_count : &graph->flat_count;
            int64_t values =
                (int64_t)padded(MAX(tensor->held_rows, 1)) * MAX(padded(tensor->columns), 1);
            tensor->offset = *end;
            *end += round_up(values, 128); // 256 bytes in bf16, as cuBLAS expects
        }
    }
}

void graph_finish(Graph *graph) {
    order_nodes(graph);
    for (int n = graph->node_count - 1; n >= 0; n--) {
        Node *node = graph->nodes[n];
        REQUIRE(!node->output || !node->learns || node->output->writers > 0);
        for (int i = 0; i < NODE_MAX_INPUTS; i++) {
            if (node->inputs[i].value) {
                route_gradient(graph, node, &node->inputs[i]);
            }
        }
    }
    for (int i = 0; graph->in_features && i < graph->buffer_count; i++) {
        const void *pointer = graph->buffers[i].pointer;
        if (pointer == &graph->in_features->data || pointer == &graph->in_features->gradient) {
            graph->buffers[i].bytes = 0;
        }
    }
    place_tensors(graph, PHASE_EARLY, false);
    graph->late_begin = graph->flat_count;
    place_tensors(graph, PHASE_LATE, false);
    graph->sharded_begin = graph->flat_count;
    place_tensors(graph, PHASE_LATE, true);
}
