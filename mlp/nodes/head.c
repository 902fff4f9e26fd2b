// The output layer and the loss of a task with one score: two classes, or a regression. A fused op
// does both. A head has one or two inputs, and the second's part of the score is computed first.
#include "mlp/nodes/head.h"

#include "mlp/nodes/nodes.h"

typedef struct HeadPart {
    Linear linear;     // without weights for terms
    const float *ones; // the terms' weights
    void *logit_gradient;
} HeadPart;

typedef struct HeadNode {
    Node node;
    const Task *task;
    int logits, count;
    bool mean;
    const Tensor *unit; // of a regression
    HeadPart parts[2];
    float *losses, *second_scores; // [rows]
} HeadNode;

Targets head_targets(const Task *task, const Pass *pass) {
    const NetBatch *batch = pass->batch;
    return (Targets){.labels = batch->labels ? batch->labels + task->label : NULL,
                     .weight = batch->weight,
                     .label_pitch = batch->label_count,
                     .scale = (float)task->weight / (float)batch->global_rows};
}

float *head_scores(const Task *task, const Pass *pass) {
    const Task *tasks = pass->graph->spec.tasks;
    return pass->batch->scores +
           (ptrdiff_t)pass->batch->rows * tasks_score_columns(tasks, (int)(task - tasks));
}

void head_add_loss(const Task *task, const Pass *pass, const float *losses) {
    ptrdiff_t number = task - pass->graph->spec.tasks;
    float *parts = pass->batch->task_losses;
    pass->ops->total(pass->stream, &(TotalArgs){.count = pass->batch->rows,
                                                .values = losses,
                                                .total = &pass->batch->step->loss,
                                                .accumulate = number > 0,
                                                .part = parts ? parts + number : NULL});
}

static HeadArgs part_args(const HeadNode *head, const Pass *pass, int number) {
    const HeadPart *part = &head->parts[number];
    const NodeInput *input = &head->node.inputs[number];
    return (HeadArgs){.grid = value_grid(pass, input->value),
                      .input = input->value->data,
                      .weights = part->ones ? part->ones : tensor_values(pass, part->linear.weight),
                      .bias = tensor_values(pass, part->linear.bias),
                      .logits = head->logits,
                      .logit_gradient = head->parts[head->mean ? number : 0].logit_gradient,
                      .to = input_destination(input)};
}

static void forward(const Node *node, const Pass *pass) {
    const HeadNode *head = (const HeadNode *)node;
    if (head->count > 1) {
        HeadArgs second = part_args(head, pass, 1);
        second.results = head->second_scores;
        pass->ops->head(pass->stream, &second);
    }
    HeadArgs args = part_args(head, pass, 0);
    args.unit = tensor_values(pass, head->unit);
    args.other = head->second_scores;
    args.mean = head->mean;
    args.other_gradient = head->parts[1].logit_gradient;
    args.targets = head_targets(head->task, pass);
    args.training = pass->training;
    args.results = pass->training ? head->losses : head_scores(head->task, pass);
    pass->ops->head(pass->stream, &args);
}

static void backward(const Node *node, const Pass *pass) {
    const HeadNode *head = (const HeadNode *)node;
    for (int i = 0; i < head->count; i++) {
        HeadArgs args = part_args(head, pass, i);
        if (args.to.values && (i > 0 || args.to.accumulate)) { // else the op `head` has done it
            pass->ops->head_backward(pass->stream, &args);
        }
    }
}

static void weight_gradients(const Node *node, const Pass *pass) {
    const HeadNode *head = (const HeadNode *)node;
    for (int i = 0; i < head->count && head->parts[i].linear.bias; i++) {
        linear_gradients(pass, &head->parts[i].linear, pass->batch->rows,
                         node->inputs[i].value->data, head->parts[i].logit_gradient);
    }
}

static void total_loss(const Node *node, const Pass *pass) {
    const HeadNode *head = (const HeadNode *)node;
    head_add_loss(head->task, pass, head->losses);
}

#define HEAD_KIND(kind_name)                                                                      \
    {                                                                                             \
        .name = (kind_name), .forward = forward, .backward = backward,                            \
        .weight_gradients = weight_gradients, .total_loss = total_loss, .delivery = DELIVERY_ADDS \
    }

static const NodeKind plain_head = HEAD_KIND("head"), sum_head = HEAD_KIND("sum_head"),
                      mean_head = HEAD_KIND("mean_head");

void head_fit(const Node *node, const Weights *weights, const Task *task, float unit, float bias) {
    const HeadNode *head = (const HeadNode *)node;
    if (node->kind->forward != forward || head->task != task) {
        return;
    }
    weights_write(weights, head->unit, ARRAY_WEIGHTS, &unit);
    for (int i = 0; i < head->count && head->parts[i].linear.bias; i++) {
        weights_write(weights, head->parts[i].linear.bias, ARRAY_WEIGHTS, &bias);
    }
}

Linear head_add_layer(Graph *graph, const char *layer, const Value *x, Tensor shape) {
    shape.columns = x->width;
    shape.input = x;
    Linear linear = linear_add(graph, layer, "weight", shape, graph->spec.model.initializer);
    linear_add_bias(graph, &linear, layer, graph->spec.model.initializer);
    linear.sparse_input = x->relu_layer != NULL;
    return linear;
}

// Terms count toward the last logit alone.
static void add_terms(Graph *graph, HeadPart *part, int logits, int width) {
    int pitch = padded(width);
    float *ones = NEW(float, (logits * pitch));
    for (int column = 0; column < width; column++) {
        ones[(logits - 1) * pitch + column] = 1;
    }
    graph_add_constant(graph, (void *)&part->ones, ones, 4L * logits * pitch);
}

void net_head(Graph *graph, const Task *task, HeadSpec spec) {
    if (task->classes > 2) {
        REQUIRE(!spec.terms && !spec.second);
        softmax_head_add(graph, task, spec.hidden, spec.layer);
        return;
    }
    Value *first = spec.hidden ? spec.hidden : spec.terms;
    Value *second = spec.hidden && spec.terms ? spec.terms : spec.second;
    const NodeKind *kind = spec.terms ? &sum_head : spec.second ? &mean_head : &plain_head;
    HeadNode *head = graph_add_node(graph, kind, sizeof *head, first, second);
    REQUIRE(first && !first->fields && head->node.phase == PHASE_LATE);
    head->task = task;
    head->logits = task->loss == LOSS_SOFTMAX ? 2 : 1;
    head->count = second ? 2 : 1;
    head->mean = spec.second != NULL;
    Tensor shape = {.rows = head->logits};
    if (spec.hidden) {
        head->parts[0].linear = head_add_layer(graph, spec.layer, spec.hidden, shape);
    } else {
        linear_add_bias_alone(graph, &head->parts[0].linear, spec.layer, shape);
    }
    if (task->loss == LOSS_MSE) {
        head->unit = graph_add_tensor(graph, spec.layer, "unit",
                                      (Tensor){.rows = 1, .running = true, .filling = FILL_ONES});
    }
    if (spec.terms) {
        add_terms(graph, &head->parts[head->count - 1], head->logits, spec.terms->width);
    }
    if (spec.second) {
        head->parts[1].linear = head_add_layer(graph, spec.second_layer, spec.second, shape);
        graph_add_gradient(graph, &head->parts[1].logit_gradient, head->logits);
    }
    graph_add_gradient(graph, &head->parts[0].logit_gradient, head->logits);
    graph_add_training_buffer(graph, &head->losses, 4L * graph->max_rows);
    if (second) {
        graph_add_buffer(graph, &head->second_scores, 4L * graph->max_rows);
    }
}
