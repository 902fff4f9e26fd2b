// On one rank a whole step is one graph. On several, the sizes of the exchanges change from step to
// step, so each stage between them is a graph of its own.
#include "app/model/step.h"

typedef struct StepWork {
    Pipeline *pipeline;
    InFlightBatch *flight;
    bool stage_graphs;
    Stage stage; // the one being enqueued
    Stream *stream;
} StepWork;

static void clip(const StepWork *work) {
    const Model *model = work->pipeline->model;
    Step *step = work->pipeline->step;
    embedding_measure(model->embedding, work->stream, work->flight->slot, step);
    net_measure(model->net, work->stream, step);
    collective_all_reduce(model->platform->comm, work->stream, step->squared_norms, 2, TYPE_F64,
                          REDUCE_SUM);
    model->platform->backend->optim->clip(
        work->stream,
        &(ClipArgs){.step = step, .max_norm = (float)model->config->optimizer.clip_norm});
}

static void enqueue_stage(void *context) {
    const StepWork *work = context;
    Embedding *embedding = work->pipeline->model->embedding;
    Net *net = work->pipeline->model->net;
    Stream *stream = work->stream;
    const NetBatch *batch = &work->flight->net;
    int slot = work->flight->slot;
    // clang-format off
    switch (work->stage) {
    case STAGE_GATHER:             embedding_gather(embedding, stream, slot); break;
    case STAGE_EXCHANGE_ROWS:      embedding_exchange_rows(embedding, stream, slot); break;
    case STAGE_POOL:               embedding_pool(embedding, stream, slot); break;
    case STAGE_BOTTOM:             net_forward_bottom(net, stream, batch); break;
    case STAGE_TOP:                net_train_top(net, stream, batch); break;
    case STAGE_REDUCE:             embedding_reduce(embedding, stream, slot); break;
    case STAGE_EXCHANGE_GRADIENTS: embedding_exchange_gradients(embedding, stream, slot); break;
    case STAGE_TOP_WEIGHTS:        net_backward(net, stream, batch, NET_TOP); break;
    case STAGE_ALL_REDUCE_TOP:     net_all_reduce(net, stream, NET_TOP); break;
    case STAGE_BOTTOM_BACKWARD:    net_backward(net, stream, batch, NET_BOTTOM); break;
    case STAGE_ALL_REDUCE_BOTTOM:  net_all_reduce(net, stream, NET_BOTTOM); break;
    case STAGE_CLIP:               clip(work); break;
    case STAGE_UPDATE_ROWS:        embedding_update(embedding, stream, slot, batch->step); break;
    case STAGE_UPDATE_DENSE:       net_update(net, stream, batch->step); break;
    default:                       break;
    }
    // clang-format on
}

static bool is_exchange(Stage stage) {
    return stage == STAGE_EXCHANGE_ROWS || stage == STAGE_EXCHANGE_GRADIENTS ||
           stage == STAGE_ALL_REDUCE_TOP || stage == STAGE_ALL_REDUCE_BOTTOM;
}

static bool communicates(const Model *model, Stage stage) {
    bool in_net = stage == STAGE_BOTTOM || stage == STAGE_TOP || stage == STAGE_BOTTOM_BACKWARD;
    return model->platform->comm->exchanging &&
           (is_exchange(stage) || stage == STAGE_CLIP || (in_net && net_communicates(model->net)));
}

static void run(StepWork *work, Stream *stream, Stage stage) {
    const Model *model = work->pipeline->model;
    const EmbeddingSpec *spec = &model->layout.embedding;
    bool exchanging = model->platform->comm->exchanging;
    bool converts = exchanging && spec->exchange_type != spec->feature_type;
    if ((is_exchange(stage) && !exchanging) || (stage == STAGE_POOL && !spec->bags && !converts)) {
        return;
    }
    InFlightBatch *flight = work->flight;
    work->stage = stage;
    work->stream = stream;
    bool replayed = work->stage_graphs && !communicates(model, stage);
    profile_begin(work->pipeline->profile, stream, flight->slot, stage);
    device_replay(replayed ? &flight->stages[stage] : NULL, stream, enqueue_stage, work);
    profile_end(work->pipeline->profile, stream, flight->slot, stage);
}

// The rows arrive while the bottom MLP runs.
static void forward(StepWork *work) {
    Stream *main = work->pipeline->main, *rows = work->pipeline->rows;
    stream_follow(rows, main);
    run(work, rows, STAGE_GATHER);
    run(work, rows, STAGE_EXCHANGE_ROWS);
    run(work, rows, STAGE_POOL);
    run(work, main, STAGE_BOTTOM);
    stream_follow(main, rows);
}

// The two parts run side by side, and each one's gradients travel as soon as they are complete.
static void dense_backward(StepWork *work) {
    Stream *main = work->pipeline->main, *side = work->pipeline->side;
    stream_follow(side, main);
    run(work, main, STAGE_TOP_WEIGHTS);
    run(work, side, STAGE_BOTTOM_BACKWARD);
    run(work, main, STAGE_ALL_REDUCE_TOP);
    run(work, side, STAGE_ALL_REDUCE_BOTTOM);
    stream_follow(main, side);
}

static void enqueue_step(void *context) {
    StepWork *work = context;
    Stream *main = work->pipeline->main, *rows = work->pipeline->rows;
    forward(work);
    run(work, main, STAGE_TOP);
    stream_follow(rows, main);
    run(work, rows, STAGE_REDUCE);
    run(work, rows, STAGE_EXCHANGE_GRADIENTS);
    dense_backward(work);
    if (work->pipeline->model->layout.embedding.clip) {
        stream_follow(main, rows);
        run(work, main, STAGE_CLIP);
        stream_follow(rows, main);
    }
    run(work, rows, STAGE_UPDATE_ROWS);
    run(work, main, STAGE_UPDATE_DENSE);
    stream_follow(main, rows);
}

void step_train(Pipeline *pipeline, InFlightBatch *flight) {
    const Model *model = pipeline->model;
    bool full = flight->net.global_rows == model->layout.net.batch_size;
    bool staged = model->platform->comm->exchanging || model->config->train.profile;
    flight->net.step = pipeline->step;
    device_range(model->platform->device, "step");
    device_replay(
        full && !staged ? &flight->whole : NULL, pipeline->main, enqueue_step,
        &(StepWork){.pipeline = pipeline, .flight = flight, .stage_graphs = full && staged});
    device_range(model->platform->device, NULL);
}

void step_score(Pipeline *pipeline, InFlightBatch *flight, void *scores) {
    forward(&(StepWork){.pipeline = pipeline, .flight = flight});
    net_score(pipeline->model->net, pipeline->main, &flight->net, scores);
}
