#include "mlp/net.h"

#define MODEL_ADDRESS(name) &model_##name,

const ModelKind *const net_models[MODEL_COUNT] = {MODELS(MODEL_ADDRESS)};

static Graph *net_build(const NetSpec *spec, int rank, int ranks) {
    Graph *graph = graph_create(spec, rank, ranks);
    net_models[spec->model.name]->build(graph, &graph->spec.model);
    graph_finish(graph);
    return graph;
}

Net net_create(const Comm *comm, Device *device, const NetSpec *spec) {
    const Graph *graph = net_build(spec, comm->rank, comm->size);
    return (Net){.graph = graph, .weights = weights_create(device, graph)};
}

static Json *describe_node(const Graph *graph, const Node *node) {
    Json *inputs = json_list(), *layers = json_list();
    for (int i = 0; i < NODE_MAX_INPUTS; i++) {
        const Value *value = node->inputs[i].value;
        if (value) {
            json_push(inputs, json_integer(value->node->number));
        }
    }
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = graph->tensors[i];
        if (tensor->node == node && text_ends_with(tensor->name, "/weight")) {
            json_push(layers,
                      json_text(text_format("%.*s", (int)(strlen(tensor->name) - strlen("/weight")),
                                            tensor->name)));
        }
    }
    Json *entry =
        JSON_MAP({"kind", json_text(node->kind->name)}, {"inputs", inputs}, {"layers", layers});
    if (node->kind->describe) {
        node->kind->describe(node, entry);
    }
    return entry;
}

Json *net_describe(const Net *net) {
    Json *nodes = json_list();
    for (int i = 0; i < net->graph->node_count; i++) {
        json_push(nodes, describe_node(net->graph, net->graph->nodes[i]));
    }
    return nodes;
}

NetFootprint net_footprint(const NetSpec *spec, int ranks) {
    AUTO_SCOPE;
    const Graph *graph = net_build(spec, ranks - 1, ranks);
    NetFootprint footprint = {.device_bytes = weights_bytes(graph) + 4 * graph->flat_count,
                              .exchanged_values = graph->sharded_begin + graph->exchanged_values,
                              .lead = graph->in_features != NULL};
    for (int i = 0; i < graph->buffer_count; i++) {
        footprint.device_bytes += round_up(graph->buffers[i].bytes, 256);
    }
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = graph->tensors[i];
        int64_t columns = MAX(tensor->columns, 1);
        footprint.weights += tensor->rows * columns;
        footprint.gathered_values =
            MAX(footprint.gathered_values,
                (tensor->rows + tensor->sharded * tensor->held_rows) * columns);
    }
    return footprint;
}

// The session builds the same graph again, so that its nodes can point at buffers of its own.
NetSession net_open_session(const Net *net, Comm *comm, Device *device, const MlpOps *ops,
                            const OptimOps *optim, bool trains) {
    Graph *graph = net_build(&net->graph->spec, comm->rank, comm->size);
    float *gradient = NULL;
    graph_add_training_buffer(graph, &gradient, 4 * graph->flat_count);
    for (const BufferRequest *buffer = graph->buffers;
         buffer < graph->buffers + graph->buffer_count; buffer++) {
        if (trains || !buffer->for_training) {
            void *memory = device_alloc(device, MEMORY_DEVICE, (size_t)buffer->bytes,
                                        "the network (lower train.batch_size or its widths)");
            memcpy(buffer->pointer, &memory, sizeof memory);
        }
    }
    return (NetSession){.pass = {.graph = graph,
                                 .weights = &net->weights,
                                 .gradient = gradient,
                                 .ops = ops,
                                 .comm = comm},
                        .optim = optim};
}

bool net_communicates(const NetSession *session) {
    return session->pass.graph->exchanged_values > 0;
}

Pass net_pass(const NetSession *session, Stream *stream, const NetBatch *batch, bool training) {
    Pass pass = session->pass;
    pass.stream = stream;
    pass.batch = batch;
    pass.training = training;
    return pass;
}

void net_all_reduce(const NetSession *session, Stream *stream, Phase phase) {
    const Pass *pass = &session->pass;
    int64_t begin = phase == PHASE_LATE ? pass->graph->late_begin : 0;
    int64_t end = phase == PHASE_LATE ? pass->graph->sharded_begin : pass->graph->late_begin;
    collective_all_reduce(pass->comm, stream, pass->gradient + begin, (size_t)(end - begin),
                          TYPE_F32, REDUCE_SUM);
}

void net_gradient_norm(const NetSession *session, Stream *stream, Step *step) {
    const Graph *graph = session->pass.graph;
    int64_t begin = graph->rank == 0 ? 0 : graph->sharded_begin; // what all ranks have counts once
    session->optim->squared_norm(stream,
                                 &(SquaredNormArgs){.values = session->pass.gradient + begin,
                                                    .count = graph->flat_count - begin,
                                                    .sum = &step->squared_norms[NORM_DENSE]});
}

void net_update(const NetSession *session, Stream *stream, Step *step) {
    const Pass *pass = &session->pass;
    float *const *flat = pass->weights->flat;
    session->optim->dense_update(
        stream, &(DenseUpdateArgs){.optimizer = pass->graph->spec.optimizer,
                                   .step = step,
                                   .count = pass->graph->flat_count,
                                   .weights = flat[ARRAY_WEIGHTS],
                                   .state = {flat[ARRAY_STATE_0], flat[ARRAY_STATE_1]},
                                   .gradient = pass->gradient,
                                   .weights_bf16 = pass->weights->flat_bf16});
}

static bool any_unit_fires(const Pass *pass, const Value *value, int rows) {
    enum { AT_A_TIME = 1 << 14 };
    float values[AT_A_TIME];
    size_t count = (size_t)rows * (size_t)padded(value->width), size = type_size(pass->graph->type);
    for (size_t first = 0; first < count; first += AT_A_TIME) {
        size_t some = MIN(AT_A_TIME, count - first);
        device_download(pass->weights->device, values, (const char *)value->data + first * size,
                        some * size);
        for (size_t i = 0; i < some; i++) {
            if (typed_load(values, pass->graph->type, i) != 0) {
                return true;
            }
        }
    }
    return false;
}

const char *net_dead_layer(const NetSession *session, int rows) {
    const Pass *pass = &session->pass;
    for (int i = 0; i < pass->graph->value_count; i++) {
        const Value *value = pass->graph->values[i];
        if (value->relu_layer && !comm_max(pass->comm, any_unit_fires(pass, value, rows))) {
            return value->relu_layer;
        }
    }
    return NULL;
}
