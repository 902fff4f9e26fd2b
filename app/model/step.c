// On one rank a whole step is one graph. On several, the sizes of the exchanges change from step to
// step, so each stage between them is a graph of its own.
#include "app/model/step.h"

typedef struct StepWork {
    Session *session;
    InFlightBatch *batch;
    bool stage_graphs;
    bool training;
    Stage stage; // the one being enqueued
    Stream *stream;
} StepWork;

static void clip(const StepWork *work) {
    const Model *model = work->session->model;
    Step *step = work->session->step;
    net_gradient_norm(&work->session->net, work->stream, step);
    collective_all_reduce(model->platform->comm, work->stream, step->squared_norms, 2, TYPE_F64,
                          REDUCE_SUM);
    model->platform->backend->optim->clip(
        work->stream,
        &(ClipArgs){.step = step, .max_norm = (float)model->config->optimizer.clip_norm});
}

static void enqueue_stage(void *context) {
    const StepWork *work = context;
    Embedding *embedding = work->session->embedding;
    const NetSession *net = &work->session->net;
    Stream *stream = work->stream;
    const NetBatch *batch = &work->batch->net;
    Pass pass = net_pass(net, stream, batch, work->training);
    int slot = work->batch->slot;
    // clang-format off
    switch (work->stage) {
    case STAGE_GATHER:             embedding_gather(embedding, stream, slot); break;
    case STAGE_EXCHANGE_ROWS:      embedding_exchange_rows(embedding, stream, slot); break;
    case STAGE_POOL:               embedding_pool(embedding, stream, slot); break;
    case STAGE_BOTTOM:             pass_forward(&pass, PHASE_EARLY); break;
    case STAGE_TOP:                pass_forward(&pass, PHASE_LATE);
                                   pass_backward(&pass, PHASE_LATE); break;
    case STAGE_REDUCE:             pass_total_loss(&pass);
                                   embedding_reduce(embedding, stream, slot); break;
    case STAGE_EXCHANGE_GRADIENTS: embedding_exchange_gradients(embedding, stream, slot); break;
    case STAGE_TOP_WEIGHTS:        pass_weight_gradients(&pass, PHASE_LATE); break;
    case STAGE_ALL_REDUCE_TOP:     net_all_reduce(net, stream, PHASE_LATE); break;
    case STAGE_BOTTOM_BACKWARD:    pass_backward(&pass, PHASE_EARLY);
                                   pass_weight_gradients(&pass, PHASE_EARLY); break;
    case STAGE_ALL_REDUCE_BOTTOM:  net_all_reduce(net, stream, PHASE_EARLY); break;
    case STAGE_ROWS_NORM:          embedding_gradient_norm(embedding, stream, slot, batch->step); break;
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

static bool communicates(const Session *session, Stage stage) {
    bool in_net = stage == STAGE_BOTTOM || stage == STAGE_TOP || stage == STAGE_BOTTOM_BACKWARD;
    return session->model->platform->comm->exchanging &&
           (is_exchange(stage) || stage == STAGE_CLIP ||
            (in_net && net_communicates(&session->net)));
}

static void run(StepWork *work, Stream *stream, Stage stage) {
    const Model *model = work->session->model;
    const EmbeddingSpec *spec = &model->layout.embedding;
    bool exchanging = model->platform->comm->exchanging;
    bool converts = exchanging && spec->exchange_type != spec->feature_type;
    if ((is_exchange(stage) && !exchanging) || (stage == STAGE_POOL && !spec->bags && !converts)) {
        return;
    }
    InFlightBatch *batch = work->batch;
    work->stage = stage;
    work->stream = stream;
    bool replayed = work->stage_graphs && !communicates(work->session, stage);
    profile_begin(work->session->profile, stream, batch->slot, stage);
    device_replay(replayed ? &batch->stages[stage] : NULL, stream, enqueue_stage, work);
    profile_end(work->session->profile, stream, batch->slot, stage);
}

// The rows arrive while the early nodes run.
static void forward(StepWork *work) {
    Stream *main = work->session->main, *rows = work->session->rows;
    stream_follow(rows, main);
    run(work, rows, STAGE_GATHER);
    run(work, rows, STAGE_EXCHANGE_ROWS);
    run(work, rows, STAGE_POOL);
    run(work, main, STAGE_BOTTOM);
    stream_follow(main, rows);
}

// The two phases run side by side, and each one's gradients travel as soon as they are complete.
static void dense_backward(StepWork *work) {
    Stream *main = work->session->main, *side = work->session->side;
    stream_follow(side, main);
    run(work, main, STAGE_TOP_WEIGHTS);
    run(work, side, STAGE_BOTTOM_BACKWARD);
    run(work, main, STAGE_ALL_REDUCE_TOP);
    run(work, side, STAGE_ALL_REDUCE_BOTTOM);
    stream_follow(main, side);
}

static void enqueue_step(void *context) {
    StepWork *work = context;
    Stream *main = work->session->main, *rows = work->session->rows;
    forward(work);
    run(work, main, STAGE_TOP);
    stream_follow(rows, main);
    run(work, rows, STAGE_REDUCE);
    run(work, rows, STAGE_EXCHANGE_GRADIENTS);
    dense_backward(work);
    if (work->session->model->layout.embedding.clip) {
        run(work, rows, STAGE_ROWS_NORM);
        stream_follow(main, rows);
        run(work, main, STAGE_CLIP);
        stream_follow(rows, main);
    }
    run(work, rows, STAGE_UPDATE_ROWS);
    run(work, main, STAGE_UPDATE_DENSE);
    stream_follow(main, rows);
}

void step_train(Session *session, InFlightBatch *batch) {
    const Model *model = session->model;
    bool full = batch->net.global_rows == model->layout.net.batch_size;
    bool staged = model->platform->comm->exchanging || model->config->train.profile;
    batch->net.step = session->step;
    device_range(model->platform->device, "step");
    device_replay(
        full && !staged ? &batch->whole : NULL, session->main, enqueue_step,
        &(StepWork){
            .session = session, .batch = batch, .stage_graphs = full && staged, .training = true});
    device_range(model->platform->device, NULL);
}

void step_score(Session *session, InFlightBatch *batch) {
    batch->net.scores = session->scores;
    forward(&(StepWork){.session = session, .batch = batch});
    Pass pass = net_pass(&session->net, session->main, &batch->net, false);
    pass_forward(&pass, PHASE_LATE);
    size_t values =
        (size_t)batch->net.rows * (size_t)task_score_columns(&session->model->config->task);
    stream_copy(session->main, batch->scores, session->scores, values * sizeof(float));
}
