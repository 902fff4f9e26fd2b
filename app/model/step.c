// On one rank a whole step is one graph. On several, the sizes of the exchanges change from step to
// step, so each stage between them is a graph of its own.
#include "app/model/step.h"

typedef struct StepWork {
    Session *session;
    InFlightBatch *batch;
    Replay *stage_graphs; // or NULL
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

// Whether a phase's weights may be updated as soon as their gradients are known.
static bool updates_at_once(const Session *session) {
    return !session->model->platform->comm->exchanging && !session->model->layout.embedding.clip;
}

static void enqueue_stage(void *context) {
    const StepWork *work = context;
    Embedding *embedding = work->session->embedding;
    const NetSession *net = &work->session->net;
    Stream *stream = work->stream;
    const NetBatch *batch = &work->batch->net;
    Pass pass = net_pass(net, stream, batch, work->training);
    int slot = work->batch->slot;
    bool at_once = work->training && updates_at_once(work->session);
    DenseUpdateArgs no_update = {0},
                    late_update = at_once ? net_late_update(net, batch->step) : no_update;
    // clang-format off
    switch (work->stage) {
    case STAGE_GATHER:             embedding_gather(embedding, stream, slot); break;
    case STAGE_EXCHANGE_ROWS:      embedding_exchange_rows(embedding, stream, slot); break;
    case STAGE_POOL:               embedding_pool(embedding, stream, slot); break;
    case STAGE_BOTTOM:             pass_forward(&pass, PHASE_EARLY); break;
    case STAGE_TOP:                pass_forward(&pass, PHASE_LATE);
                                   pass_backward(&pass, PHASE_LATE); break;
    case STAGE_REDUCE:             embedding_reduce(embedding, stream, slot); break;
    case STAGE_EXCHANGE_GRADIENTS: embedding_exchange_gradients(embedding, stream, slot); break;
    case STAGE_TOP_WEIGHTS:        pass_weight_gradients(&pass, PHASE_LATE, late_update); break;
    case STAGE_ALL_REDUCE_TOP:     net_all_reduce(net, stream, PHASE_LATE); break;
    case STAGE_BOTTOM_BACKWARD:    pass_backward(&pass, PHASE_EARLY);
                                   pass_weight_gradients(&pass, PHASE_EARLY, no_update);
                                   pass_total_loss(&pass); break;
    case STAGE_ALL_REDUCE_BOTTOM:  net_all_reduce(net, stream, PHASE_EARLY); break;
    case STAGE_ROWS_NORM:          embedding_gradient_norm(embedding, stream, slot, batch->step); break;
    case STAGE_CLIP:               clip(work); break;
    case STAGE_UPDATE_ROWS:        embedding_update(embedding, stream, slot, batch->step); break;
    case STAGE_UPDATE_DENSE:       net_update(net, stream, batch->step, at_once); break;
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
    device_replay(replayed ? &work->stage_graphs[stage] : NULL, stream, enqueue_stage, work);
    profile_end(work->session->profile, stream, batch->slot, stage);
}

// The streams of the tables' and the network's work, where the two run side by side. The longer of
// them stays on the main stream, as a change of streams takes time: with exchanges, the tables'.
typedef struct Lanes {
    Stream *tables, *network;
} Lanes;

static Lanes lanes_of(const Session *session) {
    return session->model->platform->comm->exchanging ? (Lanes){session->main, session->rows}
                                                      : (Lanes){session->rows, session->main};
}

// The rows arrive while the early nodes run.
static void forward(StepWork *work) {
    Stream *main = work->session->main, *rows = work->session->rows;
    Lanes lanes = lanes_of(work->session);
    stream_follow(rows, main);
    run(work, lanes.tables, STAGE_GATHER);
    run(work, lanes.tables, STAGE_EXCHANGE_ROWS);
    run(work, lanes.tables, STAGE_POOL);
    run(work, lanes.network, STAGE_BOTTOM);
    stream_follow(main, rows);
}

// The two phases run side by side, and each one's gradients travel as soon as they are complete.
static void dense_backward(StepWork *work, Stream *network) {
    Stream *side = work->session->side;
    stream_follow(side, network);
    run(work, network, STAGE_TOP_WEIGHTS);
    run(work, side, STAGE_BOTTOM_BACKWARD);
    run(work, network, STAGE_ALL_REDUCE_TOP);
    run(work, side, STAGE_ALL_REDUCE_BOTTOM);
    if (updates_at_once(work->session)) {
        run(work, side, STAGE_UPDATE_DENSE);
    }
    stream_follow(network, side);
}

static void enqueue_step(void *context) {
    StepWork *work = context;
    Stream *main = work->session->main, *rows = work->session->rows;
    Lanes lanes = lanes_of(work->session);
    forward(work);
    run(work, main, STAGE_TOP);
    stream_follow(rows, main);
    run(work, lanes.tables, STAGE_REDUCE);
    run(work, lanes.tables, STAGE_EXCHANGE_GRADIENTS);
    dense_backward(work, lanes.network);
    if (work->session->model->layout.embedding.clip) {
        run(work, lanes.tables, STAGE_ROWS_NORM);
        stream_follow(main, rows);
        run(work, main, STAGE_CLIP);
        stream_follow(rows, main);
    }
    run(work, lanes.tables, STAGE_UPDATE_ROWS);
    if (!updates_at_once(work->session)) {
        run(work, lanes.network, STAGE_UPDATE_DENSE);
    }
    stream_follow(main, rows);
}

void step_train(Session *session, InFlightBatch *batch) {
    const Model *model = session->model;
    bool full = batch->net.global_rows == model->layout.net.batch_size;
    bool staged = model->platform->comm->exchanging || model->config->train.profile;
    StepGraphs *graphs = &batch->graphs[capacity_number(batch->net.tokens)];
    batch->net.step = session->step;
    device_range(model->platform->device, "step");
    device_replay(full && !staged ? &graphs->whole : NULL, session->main, enqueue_step,
                  &(StepWork){.session = session,
                              .batch = batch,
                              .stage_graphs = full && staged ? graphs->stages : NULL,
                              .training = true});
    device_range(model->platform->device, NULL);
}

void step_score(Session *session, InFlightBatch *batch) {
    batch->net.scores = session->scores;
    forward(&(StepWork){.session = session, .batch = batch});
    Pass pass = net_pass(&session->net, session->main, &batch->net, false);
    pass_forward(&pass, PHASE_LATE);
    size_t values = (size_t)batch->net.rows * (size_t)model_score_columns(session->model);
    stream_copy(session->main, batch->scores, session->scores, values * sizeof(float));
}
