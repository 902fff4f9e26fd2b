#include "app/diagnosis/diagnosis.h"
#include "app/library/call.h"
#include "app/library/data.h"
#include "app/library/opened.h"

typedef struct EvaluateCall {
    DlrmSession *session;
    const DlrmData *data;
    Diagnosis diagnosis;
    const char **result;
} EvaluateCall;

static void evaluate(void *context) {
    EvaluateCall *call = context;
    DlrmSession *session = call->session;
    *call->result = NULL;
    Names paths;
    const Config *config = data_config(call->data, session->model, &paths);
    diagnosis_open(&call->diagnosis, session->model, config, &paths);
    Json *metrics = diagnosis_run(&call->diagnosis, opened_enter(session));
    opened_leave(session);
    const char *line = json_line(metrics);
    *call->result = memcpy(opened_fit_result(session, strlen(line) + 1), line, strlen(line) + 1);
}

DlrmStatus dlrm_diagnose(DlrmSession *session, const DlrmData *data, const char *by, int importance,
                         const char **metrics) {
    Diagnosis diagnosis = {
        .by = by, .importance = importance, .should_stop = call_is_asked_to_stop};
    return opened_call(
        session, metrics, evaluate,
        &(EvaluateCall){
            .session = session, .data = data, .diagnosis = diagnosis, .result = metrics});
}

DlrmStatus dlrm_evaluate(DlrmSession *session, const DlrmData *data, const char **metrics) {
    return dlrm_diagnose(session, data, NULL, 0, metrics);
}
