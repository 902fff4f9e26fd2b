#include "app/model/recommend.h"

#include "app/model/item_queries.h"
#include "app/ranking/classes.h"

typedef struct ClassPass {
    Session *session;
    Dataset *data;
    const Recommending *asked;
    int k, most_rows;      // of one Recommended
    ClassRanking *ranking; // from the first batch on; two classes need none
    Ranked *best;
    int64_t done;
} ClassPass;

static void rank_two(float log_odds, int k, Ranked *best) {
    for (int place = 0; place < k; place++) {
        bool is_one = (log_odds > 0) == (place == 0);
        best[place].id = is_one;
        task_binary.predict(&(float){is_one ? log_odds : -log_odds}, &best[place].score);
    }
}

// The row's scores have the probability of the first.
static void turn_into_probabilities(const float *scores, int k, Ranked *best) {
    for (int place = k - 1; place >= 0; place--) {
        best[place].score = scores[SCORE_PROBABILITY] * exp(best[place].score - best[0].score);
    }
}

static void report(const ClassPass *pass, const float *scores, int first, int count) {
    int k = pass->k, columns = model_score_columns(pass->session->model);
    for (int64_t row = 0; row < count; row++) {
        const float *own = scores + (first + row) * columns;
        Ranked *best = pass->best + row * k;
        if (pass->ranking) {
            turn_into_probabilities(own, k, best);
        } else {
            rank_two(*own, k, best);
        }
        if (!isfinite(best->score)) {
            scores_fail_at(dataset_locate(pass->data, pass->done + first + row));
        }
    }
    pass->asked->visit(
        pass->asked->context,
        &(Recommended){.first = pass->done + first, .rows = count, .k = k, .best = pass->best});
}

static bool rank_batch(void *context, const Batch *batch, const Scores *scores) {
    ClassPass *pass = context;
    Session *session = pass->session;
    const Platform *platform = session->model->platform;
    if (!pass->ranking && session->model->config->tasks->classes > 2) {
        pass->ranking = class_ranking_open(platform, softmax_head_logits(session->net.pass.graph),
                                           pass->most_rows, pass->k);
    }
    size_t bytes = (size_t)scores->rows * (size_t)scores->columns * sizeof(float);
    AUTO_FREE float *all = comm_gather(platform->comm, scores->values, bytes, &bytes);
    for (int first = 0; first < batch->global_rows; first += pass->most_rows) {
        int count = MIN(batch->global_rows - first, pass->most_rows);
        if (pass->ranking) {
            rank_classes(pass->ranking, session->main, batch->global_rows, first, count,
                         pass->best);
        }
        if (all) {
            report(pass, all, first, count);
        }
    }
    pass->done += batch->global_rows;
    return !pass->asked->should_stop || !pass->asked->should_stop(pass->asked->context);
}

static bool recommend_classes(Session *session, Dataset *data, const Recommending *asked) {
    AUTO_SCOPE;
    const Model *model = session->model;
    int k = MIN(asked->k, model->config->tasks->classes);
    int rows = (int)MIN(best_most_queries(k, model->platform->comm->size),
                        MIN(model->config->train.batch_size, dataset_rows(data)));
    ClassPass pass = {.session = session,
                      .data = data,
                      .asked = asked,
                      .k = k,
                      .most_rows = rows,
                      .best = NEW(Ranked, (int64_t)rows * k)};
    return session_score_in_turn(session, data, rank_batch, &pass);
}

bool session_recommend(Session *session, Dataset *data, const Recommending *recommending) {
    return (config_ranks_items(session->model->config)
                ? item_queries_recommend
                : recommend_classes)(session, data, recommending);
}
