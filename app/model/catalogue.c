#include "app/model/catalogue.h"

#include "app/ranking/best.h"

typedef struct Longest {
    int bags, items;
} Longest;

static bool measure_rows(void *context, const InFlightBatch *batch) {
    Longest *longest = context;
    const Rows *rows = &batch->input->rows;
    for (int64_t row = 0; row < rows->count; row++) {
        const int32_t *offsets = rows->bag_offsets + row * longest->bags;
        longest->items = MAX(longest->items, offsets[1] - offsets[0]);
    }
    return true;
}

static void evict_other_items(Session *session) {
    const Config *config = session->model->config;
    eviction_settle(session->eviction, 0);
    if (eviction_reached(session->eviction, 0, EMBEDDING_EVERY_STEP)) {
        char *own =
            text_format("embedding.tables.%s.max_rows", session->model->layout.tables->name);
        config_fail(config, config_given(config, own) ? own : "embedding.max_rows",
                    "the training data has more items than that, and HSTU needs a row for each; "
                    "raise it, or set embedding.min_count");
    }
}

int catalogue_make_rows(Session *session, Feed feed, int64_t batches) {
    Longest longest = {.bags = session->model->schema.bags.count};
    SessionPass pass = {.mode = EMBEDDING_TRAIN,
                        .feed = feed,
                        .batches = batches,
                        .keeps_rows = true,
                        .retire = measure_rows,
                        .context = &longest};
    if (session_run_pass(session, &pass).store_full) {
        fail(EXIT_ERROR, "the store has no room for all items: raise embedding.store_mb, set "
                         "embedding.store or embedding.min_count, or use more ranks");
    }
    if (session->eviction) {
        evict_other_items(session);
    }
    return longest.items;
}

// Only items with rows are ever named.
static void drop_other_texts(IdTexts *texts, const Catalogue *items) {
    AUTO_SCOPE;
    IdTexts *others = id_texts_create();
    id_texts_add_all(others, texts);
    id_texts_remove(others, items->ids, items->count);
    id_texts_remove(texts, others->ids, others->count);
}

void catalogue_list(Session *session) {
    const Model *model = session->model;
    const Config *config = model->config;
    const Comm *comm = model->platform->comm;
    Catalogue *items = &session->catalogue;
    int64_t count;
    AUTO_FREE uint64_t *own = tables_list_ids(model->tables, 0, &count);
    items->count = comm_sum(comm, count);
    if (items->count == 0) {
        config_fail(config, "embedding.min_count", "no item comes so often in the training data");
    }
    if (config->model.sampling == SAMPLING_NONE && items->count > config->model.candidates) {
        config_fail(config, "model.candidates",
                    "the softmax over all items needs it to be %lld or more; or set model.sampling",
                    (long long)items->count);
    }
    Scope *outer = scope_enter(scope_of(session));
    items->ids = comm_all_gather_v(comm, own, (size_t)count * sizeof *own);
    scope_enter(outer);
    sort_ids(items->ids, items->count);
    drop_other_texts(model->item_texts, items);
}
