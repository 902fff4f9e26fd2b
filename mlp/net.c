#include "mlp/net.h"
#include "mlp/nodes/head.h"

#define MODEL_ADDRESS(name) &model_##name,

const ModelKind *const net_models[MODEL_COUNT] = {MODELS(MODEL_ADDRESS)};

Graph *net_build(const NetSpec *spec, int rank, int ranks) {
    Graph *graph = graph_create(spec, rank, ranks);
    net_models[spec->model.name]->build(graph, &graph->spec.model);
    graph_finish(graph);
    return graph;
}

Net net_create(const Comm *comm, Device *device, const NetSpec *spec) {
    const Graph *graph = net_build(spec, comm->rank, comm->size);
    return (Net){.graph = graph, .weights = weights_create(device, graph)};
}

void net_complete_model(ModelSpec *spec, const Task *tasks, int task_count) {
    enum { MOST_FIRST_ORDER_WIDTH = 64 };
    int width = 0;
    for (int t = 0; t < task_count; t++) {
        width = MIN(width + (tasks[t].classes > 2 ? tasks[t].classes : 1), MOST_FIRST_ORDER_WIDTH);
    }
    spec->first_order_width = width;
    spec->embedding_dim = spec->name == MODEL_linear ? width : spec->embedding_dim;
}

ExtraParts net_extra_parts(const ModelSpec *spec, const char *column, int dim) {
    const ModelKind *kind = net_models[spec->name];
    return kind->extra_parts ? kind->extra_parts(spec, column, dim) : (ExtraParts){0};
}

void net_fit_label(const Net *net, int task, double mean, double deviation) {
    const Graph *graph = net->graph;
    double exponent = deviation > 0 ? round(log10(deviation)) : 0;
    float unit = (float)pow(10, fmax(fmin(exponent, 38), -30)), bias = (float)(mean / unit);
    for (int i = 0; i < graph->node_count; i++) {
        head_fit(graph->nodes[i], &net->weights, &graph->spec.tasks[task], unit, bias);
    }
}

static Json *describe_node(const Graph *graph, const Node *node) {
    Json *inputs = json_list();
    Names layers = {0};
    for (int i = 0; i < node->input_count; i++) {
        const Value *value = node->inputs[i].value;
        if (value) {
            json_push(inputs, json_integer(value->node->number));
        }
    }
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = graph->tensors[i];
        if (tensor->node != node) {
            continue;
        }
        char *layer =
            text_format("%.*s", (int)(strrchr(tensor->name, '/') - tensor->name), tensor->name);
        if (names_find(&layers, layer) < 0) {
            names_add(&layers, layer);
        }
    }
    Json *entry = JSON_MAP({"kind", json_text(node->kind->name)}, {"inputs", inputs},
                           {"layers", json_names(&layers)});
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
        footprint.scoring_bytes += graph->buffers[i].for_training ? 0 : graph->buffers[i].bytes;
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

static void fill_buffer(Device *device, const BufferRequest *buffer, void *memory) {
    int32_t count = buffer->counts_up ? (int32_t)(buffer->bytes / 4) : 0;
    AUTO_FREE int32_t *numbers = NEW(int32_t, count);
    for (int32_t i = 0; i < count; i++) {
        numbers[i] = i;
    }
    if (buffer->counts_up || buffer->contents) {
        device_upload(device, memory, buffer->counts_up ? numbers : buffer->contents,
                      (size_t)buffer->bytes);
    }
}

// The session builds the same graph again, so that its nodes can point at buffers of its own.
static Pass open_pass(const Net *net, const NetSpec *spec, Comm *comm, Device *device,
                      const MlpOps *ops, bool trains) {
    Graph *graph = net_build(spec, comm->rank, comm->size);
    float *gradient = NULL;
    graph_add_training_buffer(graph, &gradient, 4 * graph->flat_count);
    for (const BufferRequest *buffer = graph->buffers;
         buffer < graph->buffers + graph->buffer_count; buffer++) {
        if (trains || !buffer->for_training) {
            void *memory = device_alloc(device, MEMORY_DEVICE, (size_t)buffer->bytes,
                                        "the network (lower train.batch_size or its widths)");
            memcpy(buffer->pointer, &memory, sizeof memory);
            fill_buffer(device, buffer, memory);
        }
    }
    return (Pass){
        .graph = graph, .weights = &net->weights, .gradient = gradient, .ops = ops, .comm = comm};
}

NetSession net_open_session(const Net *net, Comm *comm, Device *device, const MlpOps *ops,
                            const OptimOps *optim, bool trains) {
    return (NetSession){.pass = open_pass(net, &net->graph->spec, comm, device, ops, trains),
                        .optim = optim};
}

NetSession net_open_scoring_session(const Net *net, Comm *comm, Device *device, const MlpOps *ops,
                                    int rows) {
    NetSpec spec = net->graph->spec;
    spec.batch_size = rows;
    return (NetSession){.pass = open_pass(net, &spec, comm, device, ops, false)};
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

static DenseUpdateArgs update_of(const Pass *pass, Step *step, int64_t begin, int64_t end) {
    float *const *flat = pass->weights->flat;
    uint16_t *rounded = pass->weights->flat_bf16;
    return (DenseUpdateArgs){.optimizer = pass->graph->spec.optimizer,
                             .step = step,
                             .count = end - begin,
                             .weights = flat[ARRAY_WEIGHTS] + begin,
                             .state = {flat[ARRAY_STATE_0] ? flat[ARRAY_STATE_0] + begin : NULL,
                                       flat[ARRAY_STATE_1] ? flat[ARRAY_STATE_1] + begin : NULL},
                             .gradient = pass->gradient + begin,
                             .weights_bf16 = rounded ? rounded + begin : NULL};
}

DenseUpdateArgs net_late_update(const NetSession *session, Step *step) {
    const Graph *graph = session->pass.graph;
    return update_of(&session->pass, step, graph->late_begin, graph->flat_count);
}

void net_update(const NetSession *session, Stream *stream, Step *step, bool only_early) {
    const Graph *graph = session->pass.graph;
    DenseUpdateArgs args =
        update_of(&session->pass, step, 0, only_early ? graph->late_begin : graph->flat_count);
    session->optim->dense_update(stream, &args);
}

static bool any_unit_fires(const Pass *pass, const Value *value, int rows) {
    enum { AT_A_TIME = 1 << 13 };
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
        if (value->relu_layer && !value->node->per_token &&
            !comm_max(pass->comm, any_unit_fires(pass, value, rows))) {
            return value->relu_layer;
        }
    }
    return NULL;
}
