#include "app/model/scoring.h"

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
