#include "app/library/call.h"
#include "app/library/data.h"
#include "app/library/opened.h"
#include "app/model/items.h"
#include "app/model/requests.h"
#include "app/model/scoring.h"
#include "app/model/unseen.h"

typedef struct ScoreCall {
    DlrmSession *session;
    const DlrmData *data, *context;
    DlrmScores *result;
    int64_t rows;     // scored so far
    Dataset *dataset; // that has them, or NULL
} ScoreCall;

__attribute__((noreturn)) static void fail_on_score(const ScoreCall *call) {
    scores_fail_at(call->dataset ? dataset_locate(call->dataset, call->rows)
                                 : text_format("row %lld", (long long)call->rows + 1));
}

static void add_outputs(ScoreCall *call, const Scores *scores) {
    const Config *config = call->session->model->config;
    size_t columns = (size_t)call->session->owner->info.output_count;
    double *all = opened_fit_result(call->session,
                                    (size_t)(call->rows + scores->rows) * columns * sizeof(double));
    for (int64_t row = 0; row < scores->rows; row++, call->rows++) {
        double *outputs = all + (size_t)call->rows * columns;
        for (int t = 0; t < config->task_count; t++) {
            const TaskKind *kind = task_kind(&config->tasks[t]);
            kind->predict(scores_at(scores, config->tasks, t, row), outputs);
            for (int i = 0; i < kind->output_count; i++) {
                if (!isfinite(*outputs++)) {
                    fail_on_score(call);
                }
            }
        }
    }
}

static bool add_batch(void *call, UNUSED const Batch *batch, const Scores *scores) {
    add_outputs(call, scores);
    return !call_is_asked_to_stop(NULL);
}

static void score_request(void *context, const Request *request) {
    ScoreCall *call = context;
    Scores scores = session_score_request(opened_enter(call->session), request);
    call_is_asked_to_stop(NULL);
    opened_leave(call->session);
    add_outputs(call, &scores);
}

static void score(void *context) {
    ScoreCall *call = context;
    DlrmSession *session = call->session;
    DlrmScores *scores = call->result;
    *scores = (DlrmScores){0};
    model_check_scores(session->model, "call recommend");
    data_check(call->data, "data");
    if (call->data->paths && !call->context) {
        call->dataset = data_open_unlabelled(call->data, session->model);
        session_score_all(opened_enter(session), call->dataset, false, add_batch, call);
    } else {
        request_read(session->reader, data_stream(call->data, "data"),
                     call->context ? data_stream(call->context, "context") : NULL, score_request,
                     call);
    }
    session_warn_of_unseen(opened_enter(session));
    opened_leave(session);
    *scores = (DlrmScores){.rows = call->rows,
                           .columns = session->owner->info.output_count,
                           .values = session->result};
}

DlrmStatus dlrm_score(DlrmSession *session, const DlrmData *data, const DlrmData *context,
                      DlrmScores *scores) {
    return opened_call(
        session, scores, score,
        &(ScoreCall){.session = session, .data = data, .context = context, .result = scores});
}
