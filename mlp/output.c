// The output layer and the loss. One or two logits take a fused op. More take a product and a
// softmax, on this rank's rows and all classes or, split by class, on all rows and its classes.
#include "mlp/layers.h"

static Targets own_targets(const NetBatch *batch) {
    return (Targets){.label = batch->label,
                     .weight = batch->weight,
                     .inverse_rows = 1.0F / (float)batch->global_rows};
}

static HeadArgs head_args(const Net *net, const NetBatch *batch) {
    const Output *output = &net->output;
    const float *weights = net->flat[FLAT_WEIGHTS];
    return (HeadArgs){.grid = net_grid(net, batch->rows, output->linear.in),
                      .input = output->input,
                      .weights = weights + output->linear.weights,
                      .bias = weights + output->linear.bias,
                      .logits = output->logits,
                      .targets = own_targets(batch)};
}

static void train_head(Net *net, Stream *stream, const NetBatch *batch, const MaskArgs *mask) {
    const Output *output = &net->output;
    float *gradient = net->flat[FLAT_GRADIENT] + output->linear.weights;
    bool two = output->logits == 2;
    HeadArgs args = head_args(net, batch);
    args.results = output->results;
    args.losses = output->losses;
    args.mask = *mask;
    args.sums = (ColumnSums){.first = mask->sums.first,
                             .second = gradient + (two ? output->linear.in : 0),
                             .second_negated = two ? gradient : NULL};
    net->ops->head(stream, &args);
    net->ops->head_backward(stream, &args);
}

// The rows that the softmax sees, and where this rank's begin among them.
static int softmax_rows(const Net *net, const NetBatch *batch) {
    return net->output.split ? batch->global_rows : batch->rows;
}

static int own_first_row(const Net *net, const NetBatch *batch) {
    return net->output.split ? (int)share_begin(batch->global_rows, net->rank, net->ranks) : 0;
}

static void convert(Net *net, Stream *stream, int rows, void *to, Type to_type, const void *from,
                    Type from_type) {
    int width = net->output.linear.in;
    net->ops->convert(stream,
                      &(ConvertArgs){.grid = {.rows = rows, .width = width, .type = to_type},
                                     .to = to,
                                     .from = from,
                                     .from_type = from_type,
                                     .columns = width});
}

// Gives every rank the whole batch's input and targets, as a sum in which each adds its own rows.
static Targets gather_batch(Net *net, Stream *stream, const NetBatch *batch) {
    const Output *output = &net->output;
    size_t all = (size_t)batch->global_rows, own = (size_t)batch->rows * sizeof(float);
    size_t width = (size_t)output->linear.in, first = (size_t)own_first_row(net, batch);
    float *labels = output->gathered + all * width, *weights = labels + all;
    stream_fill(stream, output->gathered, 0, all * (width + 2) * sizeof(float));
    convert(net, stream, batch->rows, output->gathered + first * width, TYPE_F32, output->input,
            net->type);
    stream_copy(stream, labels + first, batch->label, batch->label ? own : 0);
    stream_copy(stream, weights + first, batch->weight, batch->weight ? own : 0);
    collective_all_reduce(net->comm, stream, output->gathered, all * (width + 2), TYPE_F32,
                          REDUCE_SUM);
    convert(net, stream, batch->global_rows, output->whole_input, net->type, output->gathered,
            TYPE_F32);
    return (Targets){.label = batch->label ? labels : NULL,
                     .weight = batch->weight ? weights : NULL,
                     .inverse_rows = own_targets(batch).inverse_rows};
}

static SoftmaxArgs run_softmax(Net *net, Stream *stream, const NetBatch *batch) {
    const Output *output = &net->output;
    bool split = output->split;
    SoftmaxArgs args = {.rows = softmax_rows(net, batch),
                        .classes = output->classes,
                        .pitch = output->linear.out,
                        .first_class = output->first_class,
                        .logits = output->logit_values,
                        .targets = split ? gather_batch(net, stream, batch) : own_targets(batch),
                        .measure = true,
                        .finish = !split,
                        .parts = output->parts,
                        .rank = split ? net->rank : 0,
                        .ranks = split ? net->ranks : 1,
                        .gradient = batch->step ? output->logit_gradient : NULL,
                        .type = net->type,
                        .results = output->results};
    linear_forward(net, stream, &output->linear, args.rows,
                   split ? output->whole_input : output->input, output->logit_values, TYPE_F32,
                   false);
    if (split) {
        size_t bytes = (size_t)args.ranks * (size_t)args.rows * sizeof(SoftmaxPart);
        stream_fill(stream, args.parts, 0, bytes);
        net->ops->softmax(stream, &args);
        collective_all_reduce(net->comm, stream, args.parts, bytes / sizeof(float), TYPE_F32,
                              REDUCE_SUM);
        args.measure = false;
        args.finish = true;
    }
    net->ops->softmax(stream, &args);
    return args;
}

void output_train(Net *net, Stream *stream, const NetBatch *batch, const MaskArgs *mask) {
    const Output *output = &net->output;
    if (output->logits <= 2) {
        train_head(net, stream, batch, mask);
        return;
    }
    int rows = run_softmax(net, stream, batch).rows;
    MatmulArgs back =
        linear_input_gradient(net, &output->linear, rows, output->logit_gradient, mask->gradient);
    if (!output->split) {
        net_product(net, stream, &back, mask);
        return;
    }
    size_t width = (size_t)output->linear.in;
    back.c = output->gathered;
    back.c_type = TYPE_F32;
    net_product(net, stream, &back, NULL);
    collective_all_reduce(net->comm, stream, back.c, (size_t)rows * width, TYPE_F32, REDUCE_SUM);
    convert(net, stream, batch->rows, mask->gradient, net->type,
            output->gathered + (size_t)own_first_row(net, batch) * width, TYPE_F32);
    if (mask->output) {
        net->ops->mask(stream, mask);
    }
}

void output_finish(Net *net, Stream *stream, const NetBatch *batch) {
    const Output *output = &net->output;
    float *bias = net->flat[FLAT_GRADIENT] + output->linear.bias;
    TotalArgs total = {.count = batch->rows,
                       .values = {output->losses + own_first_row(net, batch)},
                       .totals = {&batch->step->loss}};
    if (output->logits <= 2) {
        total.values[1] = output->results;
        total.totals[1] = bias + output->logits - 1;
        total.second_negated = output->logits == 2 ? bias : NULL;
    } else {
        int rows = softmax_rows(net, batch);
        linear_weight_gradient(net, stream, &output->linear, rows,
                               output->split ? output->whole_input : output->input,
                               output->logit_gradient);
        net->ops->mask(stream, &(MaskArgs){.grid = net_grid(net, rows, output->linear.out),
                                           .sums = {.first = bias},
                                           .gradient = output->logit_gradient});
    }
    net->ops->total(stream, &total);
}

void output_score(Net *net, Stream *stream, const NetBatch *batch, void *scores) {
    if (net->output.logits <= 2) {
        HeadArgs args = head_args(net, batch);
        args.results = scores;
        net->ops->head(stream, &args);
        return;
    }
    SoftmaxArgs softmax = run_softmax(net, stream, batch);
    if (net->output.split) {
        collective_all_reduce(net->comm, stream, softmax.results, (size_t)softmax.rows, TYPE_F32,
                              REDUCE_SUM);
    }
    net->ops->class_scores(stream, &(ClassScoresArgs){.softmax = softmax,
                                                      .first_row = own_first_row(net, batch),
                                                      .rows = batch->rows,
                                                      .scores = scores});
}
