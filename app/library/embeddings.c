#include "app/library/call.h"
#include "app/library/data.h"
#include "app/library/opened.h"
#include "app/model/requests.h"

typedef struct EmbeddingsCall {
    DlrmSession *session;
    const char *column;
    const DlrmData *ids;
    DlrmEmbeddings *result;
} EmbeddingsCall;

static void look_up(void *context) {
    const EmbeddingsCall *call = context;
    DlrmSession *session = call->session;
    DlrmEmbeddings *embeddings = call->result;
    *embeddings = (DlrmEmbeddings){0};
    CALL_REQUIRE(call->column, "column");
    int dim = model_embedding_dim(session->model, call->column);
    int64_t count;
    const uint64_t *ids =
        request_read_ids(session->reader, data_stream(call->ids, "ids"), call->column, &count);
    float *values = opened_fit_result(session, (size_t)count * (size_t)dim * sizeof(float));
    session_embeddings(opened_enter(session), call->column, ids, count, values);
    opened_leave(session);
    *embeddings = (DlrmEmbeddings){.rows = count, .dim = dim, .values = values};
}

DlrmStatus dlrm_embeddings(DlrmSession *session, const char *column, const DlrmData *ids,
                           DlrmEmbeddings *embeddings) {
    return opened_call(
        session, embeddings, look_up,
        &(EmbeddingsCall){.session = session, .column = column, .ids = ids, .result = embeddings});
}
