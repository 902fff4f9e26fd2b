// Each pass over the table should serve many rows, so their queries wait, on every rank, until
// there are enough.
#include "app/model/item_queries.h"

#include "app/metrics/hits.h"
#include "app/ranking/items.h"

enum { MOST_WAITING_IDS = 1 << 22 };

// What a query has besides its vector.
typedef struct QueryRow {
    uint64_t target;
    bool counts;      // it has a target and an input
    int32_t left_out; // ids
} QueryRow;

// What an evaluation counts.
typedef struct HitCounts {
    Hits *all, **sliced;
    const Slices *slices; // or NULL
} HitCounts;

typedef struct ItemPass {
    Session *session;
    Dataset *data;
    const Recommending *asked;
    const HitCounts *hits; // in an evaluation, in place of asked->visit
    int width, most_queries;
    int64_t done; // rows before those that wait
    int waiting;
    float *vectors;
    QueryRow *rows;
    int64_t *starts;
    uint64_t *left_out;
} ItemPass;

static uint64_t stored_id(const Model *model, uint64_t id) {
    uint64_t modulus = model->layout.tables->modulus;
    return modulus ? id % modulus : id;
}

// Writes the ids that a row leaves out.
static QueryRow take_row(const ItemPass *pass, const Rows *rows, int64_t row, uint64_t *left_out) {
    const Model *model = pass->session->model;
    const int32_t *offsets = rows->bag_offsets + row * model->schema.bags.count;
    int32_t first = offsets[0], end = offsets[1];
    QueryRow query = {.counts = pass->hits && end - first > 1};
    if (query.counts) {
        query.target = stored_id(model, rows->bag_ids[--end]);
        first = MAX(first, end - model->config->model.max_length);
    }
    for (int32_t i = first; i < end; i++) {
        left_out[query.left_out++] = stored_id(model, rows->bag_ids[i]);
    }
    return query;
}

// Appends every rank's items, `all` together, to an array of `held`.
static void *append_all(const Comm *comm, void *array, int64_t held, const void *own, int64_t count,
                        int64_t all, size_t size) {
    AUTO_FREE char *gathered = comm_all_gather_v(comm, own, (size_t)count * size);
    array = memory_resize(array, (size_t)(held + all), size);
    memcpy((char *)array + (size_t)held * size, gathered, (size_t)all * size);
    return array;
}

static void add_waiting(ItemPass *pass, const Batch *batch, const Scores *scores) {
    const Model *model = pass->session->model;
    const Comm *comm = model->platform->comm;
    int64_t count = batch->rows.count, ids = 0;
    int held = pass->waiting, all = batch->global_rows;
    AUTO_FREE QueryRow *rows = NEW(QueryRow, count);
    AUTO_FREE uint64_t *left_out =
        NEW(uint64_t, rows_bag_start(&batch->rows, &model->schema, count));
    for (int64_t row = 0; row < count; row++) {
        rows[row] = take_row(pass, &batch->rows, row, left_out + ids);
        ids += rows[row].left_out;
    }
    pass->vectors = append_all(comm, pass->vectors, held, scores->values, count, all,
                               (size_t)pass->width * sizeof(float));
    pass->rows = append_all(comm, pass->rows, held, rows, count, all, sizeof *rows);
    pass->waiting += all;
    pass->starts = memory_resize(pass->starts, (size_t)pass->waiting + 1, sizeof *pass->starts);
    for (int row = held; row < pass->waiting; row++) {
        pass->starts[row + 1] = pass->starts[row] + pass->rows[row].left_out;
    }
    pass->left_out = append_all(comm, pass->left_out, pass->starts[held], left_out, ids,
                                pass->starts[pass->waiting] - pass->starts[held], sizeof *left_out);
}

static void count_hit(Hits *hits, QueryRow row, const Ranked *best, int count) {
    hits->rows += row.counts;
    hits->not_numbers += row.counts && isinf(best->score);
    for (int place = 0; row.counts && place < count; place++) {
        hits->at[place] += best[place].id == row.target;
    }
}

static void report(const ItemPass *pass, const Recommended *run) {
    for (int64_t row = 0; row < run->rows; row++) {
        const Ranked *best = run->best + row * run->k;
        if (pass->hits) {
            const HitCounts *hits = pass->hits;
            QueryRow query = pass->rows[run->first + row - pass->done];
            count_hit(hits->all, query, best, recommended_count(run, row));
            if (hits->slices) {
                count_hit(hits->sliced[hits->slices->of_row[run->first + row]], query, best,
                          recommended_count(run, row));
            }
        } else if (isinf(best->score)) {
            scores_fail_at(dataset_locate(pass->data, run->first + row));
        }
    }
    if (!pass->hits) {
        pass->asked->visit(pass->asked->context, run);
    }
}

static void rank_waiting(ItemPass *pass) {
    const Model *model = pass->session->model;
    int k = pass->asked->k;
    AUTO_FREE Ranked *best = NEW(Ranked, (int64_t)MIN(pass->waiting, pass->most_queries) * k);
    for (int64_t first = 0; first < pass->waiting; first += pass->most_queries) {
        Queries queries = {.count = (int)MIN(pass->waiting - first, pass->most_queries),
                           .vectors = pass->vectors + first * pass->width,
                           .starts = pass->starts + first,
                           .left_out = pass->left_out};
        rank_items(model->platform, pass->session->main, model->tables, 0, &queries, k, best);
        if (model->platform->comm->rank == 0) {
            report(pass,
                   &(Recommended){
                       .first = pass->done + first, .rows = queries.count, .k = k, .best = best});
        }
    }
    pass->done += pass->waiting;
    pass->waiting = 0;
}

// The last rows are ranked here too, while the session has its turn at a cache.
static bool add_batch(void *context, const Batch *batch, const Scores *scores) {
    ItemPass *pass = context;
    if (pass->asked->should_stop && pass->asked->should_stop(pass->asked->context)) {
        return false;
    }
    add_waiting(pass, batch, scores);
    if (pass->waiting + batch->global_rows > pass->most_queries ||
        pass->starts[pass->waiting] > MOST_WAITING_IDS ||
        pass->done + pass->waiting == dataset_rows(pass->data)) {
        rank_waiting(pass);
    }
    return true;
}

static bool rank_all(Session *session, Dataset *data, const Recommending *asked,
                     const HitCounts *hits) {
    AUTO_SCOPE;
    const Model *model = session->model;
    ItemPass pass = {.session = session,
                     .data = data,
                     .asked = asked,
                     .hits = hits,
                     .width = model_score_columns(model),
                     .most_queries = best_most_queries(asked->k, model->platform->comm->size),
                     .starts = NEW(int64_t, 1)};
    session_score_all(session, data, hits != NULL, add_batch, &pass);
    return pass.done == dataset_rows(data);
}

bool item_queries_recommend(Session *session, Dataset *data, const Recommending *recommending) {
    return rank_all(session, data, recommending, NULL);
}

// Only rank 0 has counted them.
static Json *share_hits(const Comm *comm, Hits *hits, int k) {
    comm_broadcast(comm, hits, hits_bytes(k));
    return hits_json(hits, k);
}

Json *item_queries_evaluate(Session *session, Dataset *data, const EvaluationSpec *evaluation) {
    const Comm *comm = session->model->platform->comm;
    const Slices *slices = evaluation->slices;
    int k = session->model->config->tasks->top_k, count = slices ? slices->values.count : 0;
    Scope *scope = scope_open();
    HitCounts hits = {
        .all = memory_alloc(1, hits_bytes(k)), .sliced = NEW(Hits *, count), .slices = slices};
    for (int slice = 0; slice < count; slice++) {
        hits.sliced[slice] = memory_alloc(1, hits_bytes(k));
    }
    scope_close(scope);
    Recommending asked = {
        .k = k, .should_stop = evaluation->should_stop, .context = evaluation->context};
    Json *metrics = rank_all(session, data, &asked, &hits) ? share_hits(comm, hits.all, k) : NULL;
    if (metrics && slices) {
        json_set(metrics, "slices", json_map());
        for (int slice = 0; slice < count; slice++) {
            json_set(json_get(metrics, "slices"), slices->values.items[slice],
                     share_hits(comm, hits.sliced[slice], k));
        }
    }
    scope_free(scope);
    return metrics;
}
