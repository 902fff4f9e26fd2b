// The output layer and the loss of more than two classes: a product and a softmax, on this rank's
// rows and all classes or, split by class, on all rows and its classes.
#include "mlp/nodes/head.h"

typedef struct SoftmaxHead {
    Node node;
    const Task *task;
    Linear linear;
    bool split;
    float *results, *logits; // the former is [rows]
    void *logit_gradient;    // NULL where it takes the place of `logits`
    SoftmaxPart *parts;
    float *gathered;   // when split: the whole batch's input, then its labels and weights
    void *whole_input; // when split
} SoftmaxHead;

// The rows that the output layer sees, and where this rank's begin among them.
static int layer_rows(const SoftmaxHead *head, const Pass *pass) {
    return head->split ? pass->batch->global_rows : pass->batch->rows;
}

static int own_first_row(const SoftmaxHead *head, const Pass *pass) {
    return head->split
               ? (int)share_begin(pass->batch->global_rows, pass->graph->rank, pass->graph->ranks)
               : 0;
}

static const void *layer_input(const SoftmaxHead *head) {
    return head->split ? head->whole_input : head->node.inputs[0].value->data;
}

static void *logit_gradient(const SoftmaxHead *head) {
    return head->logit_gradient ? head->logit_gradient : head->logits;
}

static void convert(const Pass *pass, Grid grid, void *to, const void *from, Type from_type) {
    pass->ops->convert(
        pass->stream,
        &(ConvertArgs){
            .grid = grid, .to = to, .from = from, .from_type = from_type, .columns = grid.width});
}

static void sum_over_ranks(const Pass *pass, void *values, size_t count) {
    collective_all_reduce(pass->comm, pass->stream, values, count, TYPE_F32, REDUCE_SUM);
}

// Gives every rank the whole batch's input and targets, as a sum in which each adds its own rows.
static Targets gather_batch(const SoftmaxHead *head, const Pass *pass) {
    const NetBatch *batch = pass->batch;
    Targets targets = head_targets(head->task, pass);
    size_t all = (size_t)batch->global_rows, own = (size_t)batch->rows * sizeof(float);
    size_t width = (size_t)head->linear.in, first = (size_t)own_first_row(head, pass);
    float *labels = head->gathered + all * width, *weights = labels + all;
    REQUIRE(batch->label_count <= 1);
    stream_fill(pass->stream, head->gathered, 0, all * (width + 2) * sizeof(float));
    convert(pass, (Grid){.rows = batch->rows, .width = head->linear.in, .type = TYPE_F32},
            head->gathered + first * width, head->node.inputs[0].value->data, pass->graph->type);
    stream_copy(pass->stream, labels + first, batch->labels, batch->labels ? own : 0);
    stream_copy(pass->stream, weights + first, batch->weight, batch->weight ? own : 0);
    sum_over_ranks(pass, head->gathered, all * (width + 2));
    convert(pass, (Grid){.rows = (int)all, .width = head->linear.in, .type = pass->graph->type},
            head->whole_input, head->gathered, TYPE_F32);
    targets.labels = batch->labels ? labels : NULL;
    targets.weight = batch->weight ? weights : NULL;
    return targets;
}

static void softmax_forward(const Node *node, const Pass *pass) {
    const SoftmaxHead *head = (const SoftmaxHead *)node;
    bool split = head->split;
    SoftmaxArgs args = {.rows = layer_rows(head, pass),
                        .classes = (int)head->linear.weight->held_rows,
                        .pitch = head->linear.out,
                        .first_class = (int)head->linear.weight->first_row,
                        .logits = head->logits,
                        .targets =
                            split ? gather_batch(head, pass) : head_targets(head->task, pass),
                        .training = pass->training,
                        .measure = true,
                        .finish = !split,
                        .parts = head->parts,
                        .rank = split ? pass->graph->rank : 0,
                        .ranks = split ? pass->graph->ranks : 1,
                        .gradient = logit_gradient(head),
                        .type = pass->graph->type,
                        .results = head->results};
    MatmulArgs logits =
        linear_forward(pass, &head->linear, layer_input(head), head->logits, TYPE_F32);
    logits.m = args.rows;
    matmul_run(pass, logits);
    if (split) {
        size_t bytes = (size_t)args.ranks * (size_t)args.rows * sizeof(SoftmaxPart);
        stream_fill(pass->stream, args.parts, 0, bytes);
        pass->ops->softmax(pass->stream, &args);
        sum_over_ranks(pass, args.parts, bytes / sizeof(float));
        args.measure = false;
        args.finish = true;
    }
    pass->ops->softmax(pass->stream, &args);
    if (!pass->training) {
        sum_over_ranks(pass, args.results, split ? (size_t)args.rows : 0);
        pass->ops->class_scores(pass->stream,
                                &(ClassScoresArgs){.softmax = args,
                                                   .first_row = own_first_row(head, pass),
                                                   .rows = pass->batch->rows,
                                                   .scores = head_scores(head->task, pass)});
    }
}

static void softmax_backward(const Node *node, const Pass *pass) {
    const SoftmaxHead *head = (const SoftmaxHead *)node;
    matmul_run(pass,
               linear_backward_to(pass, &head->linear, logit_gradient(head), &node->inputs[0]));
}

static void split_backward(const Node *node, const Pass *pass) {
    const SoftmaxHead *head = (const SoftmaxHead *)node;
    size_t width = (size_t)head->linear.in;
    MatmulArgs back = linear_backward(pass, &head->linear, logit_gradient(head), head->gathered);
    back.m = pass->batch->global_rows;
    back.c_type = TYPE_F32;
    matmul_run(pass, back);
    sum_over_ranks(pass, head->gathered, (size_t)back.m * width);
    convert(pass, pass_grid(pass, head->linear.in), input_gradient(&node->inputs[0]),
            head->gathered + (size_t)own_first_row(head, pass) * width, TYPE_F32);
}

static void weight_gradients(const Node *node, const Pass *pass) {
    const SoftmaxHead *head = (const SoftmaxHead *)node;
    linear_gradients(pass, &head->linear, layer_rows(head, pass), layer_input(head),
                     logit_gradient(head));
}

static void total_loss(const Node *node, const Pass *pass) {
    const SoftmaxHead *head = (const SoftmaxHead *)node;
    head_add_loss(head->task, pass, head->results + own_first_row(head, pass));
}

static const NodeKind softmax = {.name = "head",
                                 .forward = softmax_forward,
                                 .backward = softmax_backward,
                                 .weight_gradients = weight_gradients,
                                 .total_loss = total_loss,
                                 .delivery = DELIVERY_PRODUCT};
static const NodeKind split_softmax = {.name = "head",
                                       .forward = softmax_forward,
                                       .backward = split_backward,
                                       .weight_gradients = weight_gradients,
                                       .total_loss = total_loss};

static void add_softmax_buffers(Graph *graph, SoftmaxHead *head, int64_t rows) {
    int64_t in = head->linear.in, out = head->linear.out, size = (int64_t)type_size(graph->type);
    graph_add_buffer(graph, &head->logits, rows * out * 4);
    if (graph->type != TYPE_F32) {
        graph_add_training_buffer(graph, &head->logit_gradient, rows * out * size);
    }
    graph_add_buffer(graph, &head->parts,
                     rows * (head->split ? graph->ranks : 1) * (int64_t)sizeof(SoftmaxPart));
    if (head->split) {
        graph_add_buffer(graph, &head->gathered, rows * (in + 2) * 4);
        graph_add_buffer(graph, &head->whole_input, rows * in * size);
        graph->exchanged_values += rows * (2 * in + 2 + 4L * graph->ranks);
    }
}

void softmax_head_add(Graph *graph, const Task *task, Value *x, const char *layer) {
    bool split = task->split == SPLIT_CLASS && graph->ranks > 1;
    SoftmaxHead *head =
        graph_add_node(graph, split ? &split_softmax : &softmax, sizeof *head, x, NULL);
    head->task = task;
    head->split = split;
    Tensor shape = {.rows = task->classes, .sharded = split};
    if (split) {
        shape.first_row = share_begin(task->classes, graph->rank, graph->ranks);
        shape.held_rows =
            share_begin(task->classes, graph->rank + 1, graph->ranks) - shape.first_row;
    }
    head->linear = head_add_layer(graph, layer, x, shape);
    int64_t rows = split ? graph->spec.batch_size : graph->max_rows;
    graph_add_buffer(graph, &head->results, rows * 4);
    add_softmax_buffers(graph, head, rows);
}

HeadLogits softmax_head_logits(const Graph *graph) {
    const SoftmaxHead *head = (const SoftmaxHead *)graph->nodes[graph->node_count - 1];
    REQUIRE(head->node.kind->forward == softmax_forward);
    return (HeadLogits){.values = head->logits,
                        .pitch = head->linear.out,
                        .first_class = (int)head->linear.weight->first_row,
                        .classes = (int)head->linear.weight->held_rows,
                        .split = head->split};
}
