#include "app/model/scoring.h"

#include "app/model/step.h"
#include "runtime/base/log.h"
#include "runtime/base/memory.h"

#include <stdlib.h>

typedef struct Scoring {
    Model *model;
    ScoreVisitor visit;
    void *context;
    bool (*should_stop)(void *);
    void *stop_context; // or NULL
    int64_t batches;
    size_t score_bytes, slot_bytes;
    char *on_device, *on_host; // the latter has a part for each slot
} Scoring;

static void execute(void *context, InFlightBatch *flight) {
    const Scoring *scoring = context;
    Pipeline *pipeline = scoring->model->pipeline;
    step_score(pipeline, flight, scoring->on_device);
    stream_copy(pipeline->main, scoring->on_host + (size_t)flight->slot * scoring->slot_bytes,
                scoring->on_device, (size_t)flight->net.rows * scoring->score_bytes);
}

static bool retire(void *context, const InFlightBatch *flight) {
    const Scoring *scoring = context;
    void *scores = scoring->on_host + (size_t)flight->slot * scoring->slot_bytes;
    // Dropping non-clicks raised the odds of every row by the same factor.
    float correction = (float)log(scoring->model->config->data.keep_negatives);
    for (int row = 0; correction != 0 && row < flight->net.rows; row++) {
        ((float *)scores)[row] += correction;
    }
    scoring->visit(scoring->context, flight->batch, scores);
    if (log_progress_due()) {
        log_progress("scoring: %.0f%%", 100.0 * (double)flight->number / (double)scoring->batches);
    }
    return !scoring->should_stop || !scoring->should_stop(scoring->stop_context);
}

// Returns whether it came to the end of the data.
static bool score(Scoring scoring, Dataset *data, bool labelled) {
    Model *model = scoring.model;
    Device *device = model->platform->device;
    Reader *reader = pipeline_open_reader(
        model->pipeline, (ReaderSpec){.dataset = data, .classes = labelled ? 0 : -1});
    scoring.batches = reader_epoch_batches(reader);
    scoring.score_bytes = model->layout.net.classes > 2 ? sizeof(ClassScore) : sizeof(float);
    scoring.slot_bytes = (size_t)model->layout.embedding.max_rows * scoring.score_bytes;
    scoring.on_device = device_alloc(device, MEMORY_DEVICE, scoring.slot_bytes, "scores");
    scoring.on_host =
        device_alloc(device, MEMORY_PINNED, PIPELINE_SLOTS * scoring.slot_bytes, "scores");
    reader_start(reader, 0, scoring.batches);
    PassEnd end = pipeline_run_pass(model->pipeline, &(Pass){.mode = EMBEDDING_SCORE,
                                                             .feed = pipeline_feed(reader),
                                                             .batches = scoring.batches,
                                                             .execute = execute,
                                                             .retire = retire,
                                                             .context = &scoring});
    reader_close(reader);
    device_free(scoring.on_device);
    device_free(scoring.on_host);
    return end.batches == scoring.batches;
}

void scoring_run(Model *model, Dataset *data, bool labelled, ScoreVisitor visit, void *context) {
    score((Scoring){.model = model, .visit = visit, .context = context}, data, labelled);
}

typedef struct Evaluation {
    Scorer *scorer;
    int rows, global_rows; // of the latest batch
} Evaluation;

static void add_scores(void *context, const Batch *batch, const void *scores) {
    Evaluation *evaluation = context;
    scorer_add(evaluation->scorer, &batch->rows, scores);
    evaluation->rows = (int)batch->rows.count;
    evaluation->global_rows = batch->global_rows;
}

static void add_unseen(Model *model, Metrics *metrics) {
    int count = model->layout.columns.count;
    int64_t *ids = NEW(int64_t, 2L * count), *unseen = ids + count;
    embedding_take_unseen(model->embedding, ids, unseen);
    metrics->columns = names_copy(&model->layout.columns);
    metrics->unseen = NEW(double, count);
    for (int column = 0; column < count; column++) {
        metrics->unseen[column] = ids[column] ? (double)unseen[column] / (double)ids[column] : 0;
    }
    memory_free(ids);
}

static void warn_of_dead_model(Model *model, const Evaluation *evaluation, const Metrics *metrics) {
    bool constant = metrics->constant && metrics->rows > 1;
    if (constant) {
        log_warning("the model gives every row the same prediction");
    }
    // A few rows may leave a live layer silent.
    const char *dead = constant || evaluation->global_rows >= 32
                           ? net_dead_layer(model->net, evaluation->rows)
                           : NULL;
    if (dead) {
        log_warning("all units of the layer %s are dead; lower optimizer.lr, or set "
                    "optimizer.warmup_steps",
                    dead);
    }
}

bool scoring_try_to_evaluate(Model *model, Dataset *data, bool (*should_stop)(void *),
                             void *context, Metrics *metrics) {
    const ModelConfig *config = &model->config->model;
    Evaluation evaluation = {.scorer =
                                 scorer_create(model->platform, config->classes, config->top_k)};
    Scoring scoring = {.model = model,
                       .visit = add_scores,
                       .context = &evaluation,
                       .should_stop = should_stop,
                       .stop_context = context};
    bool done = score(scoring, data, true);
    if (done) {
        *metrics = scorer_finish(evaluation.scorer);
    } else {
        scorer_free(evaluation.scorer);
        *metrics = metrics_undefined();
    }
    add_unseen(model, metrics); // which also starts the counts anew
    if (done) {
        warn_of_dead_model(model, &evaluation, metrics);
    } else {
        metrics_free(metrics);
    }
    return done;
}

Metrics scoring_evaluate(Model *model, Dataset *data) {
    Metrics metrics;
    scoring_try_to_evaluate(model, data, NULL, NULL, &metrics);
    return metrics;
}
