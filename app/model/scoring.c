#include "app/model/scoring.h"

#include "app/model/item_queries.h"
#include "app/model/step.h"
#include "app/model/unseen.h"
#include "runtime/base/log.h"

typedef struct Scoring {
    Session *session;
    ScoreVisitor visit;
    void *context;
    bool in_turn, stopped;
    int64_t batches;
} Scoring;

static void visit_batch(Scoring *scoring, const InFlightBatch *batch) {
    const Model *model = scoring->session->model;
    Scores scores = {
        .rows = batch->net.rows, .columns = model_score_columns(model), .values = batch->scores};
    scores_add_offset(&scores, model->config->tasks);
    if (scoring->batches > 1 && log_progress_due()) {
        log_progress("scoring: %.0f%%", 100.0 * (double)batch->number / (double)scoring->batches);
    }
    scoring->stopped |= !scoring->visit(scoring->context, batch->input, &scores);
}

static void execute(void *context, InFlightBatch *batch) {
    Scoring *scoring = context;
    step_score(scoring->session, batch);
    if (scoring->in_turn) {
        stream_sync(scoring->session->main);
        visit_batch(scoring, batch);
    }
}

static bool retire(void *context, const InFlightBatch *batch) {
    Scoring *scoring = context;
    if (!scoring->in_turn) {
        visit_batch(scoring, batch);
    }
    return !scoring->stopped;
}

static bool score_fed(Scoring *scoring, Feed feed) {
    SessionPass pass = {.mode = EMBEDDING_SCORE,
                        .feed = feed,
                        .batches = scoring->batches,
                        .execute = execute,
                        .retire = retire,
                        .context = scoring};
    return session_run_pass(scoring->session, &pass).batches == scoring->batches;
}

static bool score_all(Scoring *scoring, Dataset *data, bool labelled) {
    Reader *reader = session_open_reader(scoring->session, (ReaderSpec){.dataset = data}, labelled);
    scoring->batches = reader_epoch_batches(reader);
    reader_start(reader, 0, scoring->batches);
    Feed feed = session_feed(reader);
    feed.labelled = labelled;
    bool done = score_fed(scoring, feed);
    reader_close(reader);
    session_count_unseen(scoring->session, dataset_rows(data));
    return done;
}

bool session_score_fed(Session *session, Feed feed, int64_t batches, ScoreVisitor visit,
                       void *context) {
    return score_fed(
        &(Scoring){.session = session, .visit = visit, .context = context, .batches = batches},
        feed);
}

bool session_score_all(Session *session, Dataset *data, bool labelled, ScoreVisitor visit,
                       void *context) {
    return score_all(&(Scoring){.session = session, .visit = visit, .context = context}, data,
                     labelled);
}

bool session_score_in_turn(Session *session, Dataset *data, ScoreVisitor visit, void *context) {
    return score_all(
        &(Scoring){.session = session, .visit = visit, .context = context, .in_turn = true}, data,
        false);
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

static Json *describe(const Session *session, int64_t rows, const Metrics *metrics) {
    const Config *config = session->model->config;
    Json *json = config_has_tasks(config)
                     ? JSON_MAP({"rows", json_integer(rows)}, {"tasks", json_map()})
                     : metrics_json(metrics);
    for (int t = 0; config_has_tasks(config) && t < config->task_count; t++) {
        json_set(json_get(json, "tasks"), config->tasks[t].name, metrics_json(&metrics[t]));
    }
    return json_set(json, "unseen", session_unseen_shares(session));
}

void model_check_labels(const Model *model, const Schema *data, const char *name) {
    const Config *config = model->config;
    if (config_ranks_items(model->config)) {
        return;
    }
    AUTO_SCOPE;
    Names absent = {0};
    for (int t = 0; t < data->label_count; t++) {
        if (data->labels[t].absent && config->tasks[t].name) {
            names_add(&absent, config->tasks[t].name);
        }
    }
    if (absent.count == data->label_count) {
        fail(EXIT_INPUT, "%s: the data has no labels%s; `dlrm predict` scores it without", name,
             config_has_tasks(config)               ? " of the model's tasks"
             : config->data.import.labels[0].column ? ""
                                                    : " (data.label=COLUMN names their column)");
    }
    if (absent.count > 0) {
        log_warning("%s has no labels for these tasks, which have no metrics: %s", name,
                    names_join(&absent, ", "));
    }
}

Json *session_evaluate(Session *session, Dataset *data, bool (*should_stop)(void *),
                       void *context) {
    const Model *model = session->model;
    const Config *config = model->config;
    if (config_ranks_items(model->config)) {
        Json *json = item_queries_evaluate(session, data, should_stop, context);
        return json ? json_set(json, "unseen", session_unseen_shares(session)) : NULL;
    }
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
    if (done) {
        warn_of_dead_model(session, &evaluating, metrics);
    }
    scope_close(scope);
    Json *json = done ? describe(session, evaluating.all_rows, metrics) : NULL;
    scope_free(scope);
    return json;
}
