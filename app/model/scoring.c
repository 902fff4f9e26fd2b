#include "app/model/scoring.h"

#include "app/model/step.h"
#include "runtime/base/log.h"

typedef struct Scoring {
    Session *session;
    ScoreVisitor visit;
    void *context;
    int64_t batches;
} Scoring;

static void execute(void *context, InFlightBatch *batch) {
    step_score(((const Scoring *)context)->session, batch);
}

static bool retire(void *context, const InFlightBatch *batch) {
    const Scoring *scoring = context;
    const Model *model = scoring->session->model;
    const Task *only = model->config->tasks; // if it has an offset
    for (int row = 0; only->logit_offset != 0 && row < batch->net.rows; row++) {
        batch->scores[row] += (float)only->logit_offset;
    }
    if (scoring->batches > 1 && log_progress_due()) {
        log_progress("scoring: %.0f%%", 100.0 * (double)batch->number / (double)scoring->batches);
    }
    return scoring->visit(scoring->context, batch->input,
                          &(Scores){.rows = batch->net.rows,
                                    .columns = model_score_columns(model),
                                    .values = batch->scores});
}

bool session_score_fed(Session *session, Feed feed, int64_t batches, ScoreVisitor visit,
                       void *context) {
    Scoring scoring = {.session = session, .visit = visit, .context = context, .batches = batches};
    SessionPass pass = {.mode = EMBEDDING_SCORE,
                        .feed = feed,
                        .batches = batches,
                        .execute = execute,
                        .retire = retire,
                        .context = &scoring};
    return session_run_pass(session, &pass).batches == batches;
}

static const Batch *own_batch(void *session) {
    return &((Session *)session)->batch;
}

// Where a batch's scores go among those of all rows.
typedef struct ScorePlace {
    const Config *config;
    const Scores *all;
    int64_t first;
} ScorePlace;

static bool copy_scores(void *context, UNUSED const Batch *batch, const Scores *scores) {
    const ScorePlace *place = context;
    const Task *tasks = place->config->tasks;
    for (int t = 0; t < place->config->task_count; t++) {
        memcpy(scores_at(place->all, tasks, t, place->first), scores_at(scores, tasks, t, 0),
               (size_t)(scores->rows * task_score_columns(&tasks[t])) * sizeof(float));
    }
    return true;
}

Scores session_score(Session *session, const Rows *rows) {
    const Model *model = session->model;
    REQUIRE(model->platform->comm->size == 1);
    Scope *outer = scope_enter(scope_of(session));
    Scores scores = {.rows = rows->count, .columns = model_score_columns(model)};
    if (rows->count > session->most_scored) {
        session->all_scores = memory_resize(session->all_scores,
                                            (size_t)(rows->count * scores.columns), sizeof(float));
        session->most_scored = rows->count;
    }
    scores.values = session->all_scores;
    Batch *batch = &session->batch;
    for (int64_t first = 0; first < rows->count; first += batch->global_rows) {
        batch->global_rows = (int)MIN(rows->count - first, model->config->train.batch_size);
        rows_restart(&session->part, &session->raw, batch->global_rows);
        rows_append(&session->part, rows, &session->raw, first, batch->global_rows);
        rows_restart(&batch->rows, &session->transformed, batch->global_rows);
        transform_append(&model->transform, &batch->rows, &session->transformed, &session->part,
                         &session->raw);
        session_score_fed(session, (Feed){.next = own_batch, .context = session}, 1, copy_scores,
                          &(ScorePlace){.config = model->config, .all = &scores, .first = first});
    }
    scope_enter(outer);
    return scores;
}

bool session_score_all(Session *session, Dataset *data, bool labelled, ScoreVisitor visit,
                       void *context) {
    Reader *reader = session_open_reader(session, (ReaderSpec){.dataset = data}, labelled);
    int64_t batches = reader_epoch_batches(reader);
    reader_start(reader, 0, batches);
    bool done = session_score_fed(session, session_feed(reader), batches, visit, context);
    reader_close(reader);
    return done;
}

typedef struct Evaluating {
    const Config *config;
    MetricAccumulator *accumulators[MOST_TASKS]; // for each task
    int64_t all_rows;
    int rows, global_rows; // of the latest batch
    bool (*should_stop)(void *);
    void *context;
} Evaluating;

static bool add_scores(void *context, const Batch *batch, const Scores *scores) {
    Evaluating *evaluating = context;
    const Config *config = evaluating->config;
    for (int t = 0; t < config->task_count; t++) {
        accumulator_add(evaluating->accumulators[t], &batch->rows, config->task_count,
                        &(Scores){.rows = scores->rows,
                                  .columns = task_score_columns(&config->tasks[t]),
                                  .values = scores_at(scores, config->tasks, t, 0)});
    }
    evaluating->all_rows += batch->global_rows;
    evaluating->rows = (int)batch->rows.count;
    evaluating->global_rows = batch->global_rows;
    return !evaluating->should_stop || !evaluating->should_stop(evaluating->context);
}

// It also starts the counts anew.
static double *take_unseen(Session *session) {
    int count = session->model->layout.columns.count;
    int64_t *ids = NEW(int64_t, 2L * count), *unseen = ids + count;
    double *shares = NEW(double, count);
    embedding_take_unseen(session->embedding, ids, unseen);
    for (int column = 0; column < count; column++) {
        shares[column] = ids[column] ? (double)unseen[column] / (double)ids[column] : 0;
    }
    return shares;
}

static void warn_of_dead_model(const Session *session, const Evaluating *evaluating,
                               const Metrics *metrics) {
    bool constant = false;
    for (int t = 0; t < evaluating->config->task_count; t++) {
        const char *task = evaluating->config->tasks[t].name;
        if (metrics[t].constant) {
            log_warning("the model gives every row the same prediction%s%s", task ? " for " : "",
                        task ? task : "");
            constant = true;
        }
    }
    // A few rows may leave a live layer silent.
    const char *dead = constant || evaluating->global_rows >= 32
                           ? net_dead_layer(&session->net, evaluating->rows)
                           : NULL;
    if (dead) {
        log_warning(
            "all units of the layer %s are dead; lower optimizer.lr, or set optimizer.warmup_steps",
            dead);
    }
}

static Json *describe(const Model *model, int64_t rows, const Metrics *metrics,
                      const double *unseen) {
    const Config *config = model->config;
    Json *json = config_has_tasks(config)
                     ? JSON_MAP({"rows", json_integer(rows)}, {"tasks", json_map()})
                     : metrics_json(metrics);
    for (int t = 0; config_has_tasks(config) && t < config->task_count; t++) {
        json_set(json_get(json, "tasks"), config->tasks[t].name, metrics_json(&metrics[t]));
    }
    Json *shares = json_map();
    for (int c = 0; c < model->layout.columns.count; c++) {
        json_set(shares, model->layout.columns.items[c], json_number(unseen[c]));
    }
    return json_set(json, "unseen", shares);
}

Json *session_evaluate(Session *session, Dataset *data, bool (*should_stop)(void *),
                       void *context) {
    const Model *model = session->model;
    const Config *config = model->config;
    REQUIRE(dataset_schema(data)->label_count == config->task_count);
    Scope *scope = scope_open();
    Evaluating evaluating = {.config = config, .should_stop = should_stop, .context = context};
    for (int t = 0; t < config->task_count; t++) {
        evaluating.accumulators[t] = accumulator_create(model->platform, &config->tasks[t]);
    }
    bool done = session_score_all(session, data, true, add_scores, &evaluating);
    Metrics *metrics = NEW(Metrics, config->task_count);
    for (int t = 0; done && t < config->task_count; t++) {
        metrics[t] = accumulator_finish(evaluating.accumulators[t]);
    }
    const double *unseen = take_unseen(session);
    if (done) {
        warn_of_dead_model(session, &evaluating, metrics);
    }
    scope_close(scope);
    Json *json = done ? describe(model, evaluating.all_rows, metrics, unseen) : NULL;
    scope_free(scope);
    return json;
}
