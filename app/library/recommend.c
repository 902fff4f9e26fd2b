#include "app/model/recommend.h"

#include "app/library/call.h"
#include "app/library/data.h"
#include "app/library/opened.h"
#include "app/model/unseen.h"
#include "data/dataset/held.h"

typedef struct RecommendCall {
    DlrmSession *session;
    const DlrmData *data;
    int64_t k;
    DlrmRecommendations *result;
} RecommendCall;

// The lines lie in the session's result, and their items' text follows them there at the end.
typedef struct Listing {
    DlrmSession *session;
    int64_t count;
    Text items;
} Listing;

static void add_recommended(void *context, const Recommended *run) {
    Listing *listing = context;
    DlrmRecommendation *lines = opened_fit_result(
        listing->session, (size_t)(listing->count + run->rows * run->k) * sizeof *lines);
    for (int64_t row = 0; row < run->rows; row++) {
        const Ranked *best = run->best + row * run->k;
        for (int place = 0, count = recommended_count(run, row); place < count; place++) {
            ShortString number;
            const char *item = model_item_text(listing->session->model, best[place].id, &number);
            text_add_bytes(&listing->items, item, strlen(item) + 1);
            lines[listing->count++] = (DlrmRecommendation){.row = run->first + row,
                                                           .rank = place + 1,
                                                           .number = (int64_t)best[place].id,
                                                           .score = best[place].score};
        }
    }
}

static const DlrmRecommendation *finish_listing(const Listing *listing) {
    DlrmRecommendation *lines = opened_fit_result(
        listing->session, (size_t)listing->count * sizeof *lines + listing->items.length);
    char *item = memcpy(lines + listing->count, listing->items.chars, listing->items.length);
    for (int64_t i = 0; i < listing->count; i++, item += strlen(item) + 1) {
        lines[i].item = item;
    }
    return lines;
}

typedef struct HeldRows {
    Schema schema;
    Rows rows;
} HeldRows;

static void hold_request(void *context, const Request *request) {
    HeldRows *held = context;
    rows_append(&held->rows, request->rows, &held->schema, 0, request->rows->count);
}

static Dataset *hold_data(const RecommendCall *call) {
    HeldRows *held = NEW(HeldRows, 1);
    held->schema = schema_inputs(&call->session->model->schema);
    rows_restart(&held->rows, &held->schema, 0);
    request_read(call->session->reader, data_stream(call->data, "data"), NULL, hold_request, held);
    return held_dataset(&held->rows, &held->schema, "the frame");
}

static void recommend(void *context) {
    const RecommendCall *call = context;
    DlrmSession *session = call->session;
    DlrmRecommendations *result = call->result;
    *result = (DlrmRecommendations){0};
    if (call->k < 1 || call->k > RANKING_MAX_K) {
        fail(EXIT_INPUT, "k must be a whole number from 1 to %d", RANKING_MAX_K);
    }
    model_check_ranking(session->model);
    data_check(call->data, "data");
    Dataset *data =
        call->data->paths ? data_open_unlabelled(call->data, session->model) : hold_data(call);
    Listing listing = {.session = session};
    text_add_bytes(&listing.items, "", 0);
    session_recommend(opened_enter(session), data,
                      &(Recommending){.k = (int)call->k,
                                      .visit = add_recommended,
                                      .should_stop = call_is_asked_to_stop,
                                      .context = &listing});
    session_warn_of_unseen(session->session);
    opened_leave(session);
    *result = (DlrmRecommendations){.count = listing.count,
                                    .lines = finish_listing(&listing),
                                    .numbers = model_items_are_numbers(session->model)};
}

DlrmStatus dlrm_recommend(DlrmSession *session, const DlrmData *data, int64_t k,
                          DlrmRecommendations *recommendations) {
    return opened_call(
        session, recommendations, recommend,
        &(RecommendCall){.session = session, .data = data, .k = k, .result = recommendations});
}
