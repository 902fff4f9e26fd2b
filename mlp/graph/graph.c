#include "mlp/graph/graph.h"

#include "runtime/base/random.h"

Graph *graph_create(const NetSpec *spec, int rank, int ranks) {
    Graph graph = {.spec = *spec,
                   .type = precision_type(spec->precision),
                   .rank = rank,
                   .ranks = ranks,
                   .features = NEW(Value *, spec->group_count),
                   .attended = NEW(Value *, spec->column_count),
                   .summed = NEW(bool, spec->column_count),
                   .max_rows = (int)divide_up(spec->batch_size, ranks)};
    graph.max_tokens = (int)MIN((int64_t)graph.max_rows * spec->model.max_length, INT32_MAX);
    return memory_copy(&graph, sizeof graph);
}

void graph_refuse(const Graph *graph, const char *key, const char *format, ...) {
    FORMAT_INTO(cause, format);
    graph->spec.refuse(graph->spec.context, key, cause);
}

void graph_check_width(const Graph *graph, int64_t width) {
    if (width > NET_MAX_WIDTH) {
        graph_refuse(graph, "model.embedding_dim",
                     "the interaction would give %lld values, and the limit is %d",
                     (long long)width, NET_MAX_WIDTH);
    }
}

uint64_t graph_dropout_seed(const Graph *graph, const char *layer) {
    return random_seed_for(random_seed_for(graph->spec.seed, "dropout"), layer);
}

void graph_add_input(Graph *graph, Value *value) {
    Node *node = graph->nodes[graph->node_count - 1];
    *APPEND(node->inputs, node->input_count) = (NodeInput){.value = value};
    node->phase = value ? MAX(node->phase, value->node->phase) : node->phase;
    node->learns |= value && value->node->learns;
    node->per_token |= value && value->node->per_token;
}

void *graph_add_node(Graph *graph, const NodeKind *kind, size_t bytes, Value *a, Value *b) {
    Node *node = *APPEND(graph->nodes, graph->node_count) = memory_alloc(1, bytes);
    *node = (Node){
        .kind = kind, .phase = kind->embeds ? PHASE_LATE : PHASE_EARLY, .learns = kind->embeds};
    graph_add_input(graph, a);
    graph_add_input(graph, b);
    return node;
}

// They are named after the node's latest tensor, or else after its kind.
static ColumnOrigin *own_units(const Graph *graph, const Node *node, int count) {
    const Tensor *latest = graph->tensor_count ? graph->tensors[graph->tensor_count - 1] : NULL;
    uint64_t seed =
        latest && latest->node == node ? latest->label : random_seed_for(0, node->kind->name);
    ColumnOrigin *origins = NEW(ColumnOrigin, count);
    for (int i = 0; i < count; i++) {
        origins[i].label = hash_pair(seed, (uint64_t)i);
    }
    return origins;
}

Value *graph_add_fields(Graph *graph, int fields, int width) {
    Node *node = graph->nodes[graph->node_count - 1];
    node->output = *APPEND(graph->values, graph->value_count) = NEW(Value, 1);
    *node->output = (Value){.width = width, .fields = fields, .node = node};
    node->output->origins = own_units(graph, node, value_columns(node->output));
    if (!node->kind->embeds) {
        graph_add_matrix(graph, &node->output->data, value_pitch(node->output));
    }
    return node->output;
}

Value *graph_add_value(Graph *graph, int width) {
    return graph_add_fields(graph, 0, width);
}

Tensor *graph_tensor(const Graph *graph, const char *layer, const char *leaf) {
    AUTO_FREE char *name = text_format("%s/%s", layer, leaf);
    for (int i = 0; i < graph->tensor_count; i++) {
        if (strcmp(graph->tensors[i]->name, name) == 0) {
            return graph->tensors[i];
        }
    }
    return NULL;
}

Tensor *graph_add_tensor(Graph *graph, const char *layer, const char *leaf, Tensor shape) {
    Node *node = graph->nodes[graph->node_count - 1];
    node->learns = true;
    int length = snprintf(shape.name, sizeof shape.name, "%s/%s", layer, leaf);
    REQUIRE(length < (int)sizeof shape.name);
    shape.label = origins_tensor_label(graph, shape.name);
    shape.node = node;
    shape.number = graph->tensor_count;
    shape.held_rows = shape.sharded ? shape.held_rows : shape.rows;
    shape.state_count = shape.running ? 0 : optimizer_state_count(graph->spec.optimizer.kind);
    return *APPEND(graph->tensors, graph->tensor_count) = memory_copy(&shape, sizeof shape);
}

void graph_add_buffer(Graph *graph, void *pointer, int64_t bytes) {
    *APPEND(graph->buffers, graph->buffer_count) =
        (BufferRequest){.pointer = pointer, .bytes = bytes};
}

void graph_add_constant(Graph *graph, void *pointer, const void *contents, int64_t bytes) {
    graph_add_buffer(graph, pointer, bytes);
    graph->buffers[graph->buffer_count - 1].contents = contents;
}

void graph_add_identity_index(Graph *graph, Value *value) {
    graph_add_buffer(graph, (void *)&value->index, 4L * graph->max_rows * value->fields);
    graph->buffers[graph->buffer_count - 1].counts_up = true;
}

void graph_add_training_buffer(Graph *graph, void *pointer, int64_t bytes) {
    graph_add_buffer(graph, pointer, bytes);
    graph->buffers[graph->buffer_count - 1].for_training = true;
}

static int64_t matrix_bytes(const Graph *graph, const Node *node, int width) {
    return (int64_t)graph_rows(graph, node) * padded(width) * (int64_t)type_size(graph->type);
}

void graph_add_matrix(Graph *graph, void *pointer, int width) {
    graph_add_buffer(graph, pointer,
                     matrix_bytes(graph, graph->nodes[graph->node_count - 1], width));
}

void graph_add_gradient(Graph *graph, void *pointer, int width) {
    graph_add_training_buffer(graph, pointer,
                              matrix_bytes(graph, graph->nodes[graph->node_count - 1], width));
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
    bool embedded = value->node->kind->embeds;
    int64_t bytes = matrix_bytes(graph, value->node, value_pitch(value));
    if (value->writers == 0 && !embedded) {
        graph_add_training_buffer(graph, &value->gradient, bytes);
    }
    input->adds = value->writers > 0 && accumulates;
    if (embedded && value->writers > 0) {
        graph->in_features = NULL;
    }
    if (value->writers++ > 0 && !accumulates) {
        graph_add_training_buffer(graph, &input->own_gradient, bytes);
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
            int64_t values = (int64_t)tensor_padded_rows(tensor) * MAX(padded(tensor->columns), 1);
            tensor->offset = *end;
            *end += round_up(values, TENSOR_ALIGNMENT);
        }
    }
}

void graph_finish(Graph *graph) {
    order_nodes(graph);
    for (int n = graph->node_count - 1; n >= 0; n--) {
        Node *node = graph->nodes[n];
        REQUIRE(!node->output || !node->learns || node->output->writers > 0);
        for (int i = 0; i < node->input_count; i++) {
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
