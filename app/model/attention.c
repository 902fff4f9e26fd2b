#include "app/model/attention.h"

#define KEY "model.attention"

int *attention_find_queries(const Config *config, const Names *columns, int singles) {
    const Attended *attention = &config->model.attention;
    int *queries = memset(NEW(int, columns->count), -1, (size_t)columns->count * sizeof(int));
    for (int i = 0; i < attention->histories.count; i++) {
        int history = layout_find_column(config, KEY, columns, attention->histories.items[i]);
        int query = layout_find_column(config, KEY, columns, attention->queries.items[i]);
        if (history < singles) {
            config_fail(config, KEY,
                        "the history '%s' has one id a row, and must be in data.bags; the form is "
                        "{HISTORY: QUERY}",
                        columns->items[history]);
        }
        if (query >= singles) {
            config_fail(config, KEY, "the query '%s' is a bag, and must have one id a row",
                        columns->items[query]);
        }
        if (queries[history] >= 0) {
            config_fail(config, KEY, "the history '%s' is named twice", columns->items[history]);
        }
        queries[history] = query;
    }
    return queries;
}

static void check_widths(const Config *config, const Layout *layout, int history) {
    int query = layout->queries[history];
    const TableSpec *own = spec_column_table(&layout->embedding, history);
    const TableSpec *other = spec_column_table(&layout->embedding, query);
    if (own->dim != other->dim) {
        config_fail(config, KEY,
                    "the history '%s' reads the table '%s' of width %d, and its query '%s' the "
                    "table '%s' of width %d; make them equal, or leave the history out of "
                    "embedding.tables",
                    layout->columns.items[history], own->name, own->dim,
                    layout->columns.items[query], other->name, other->dim);
    }
}

void attention_add_lists(const Config *config, Layout *layout) {
    EmbeddingSpec *spec = &layout->embedding;
    int count = config->model.attention.histories.count;
    int64_t tokens = (int64_t)spec->max_samples * config->model.max_length;
    if (count > 0 && tokens * count + (int64_t)spec->max_samples * layout->columns.count >
                         EMBEDDING_MAX_BATCH_IDS) {
        config_fail(config, "model.max_length",
                    "with histories of %d ids, a rank's %d rows of a batch could pass the limit of "
                    "%d ids; lower this key or train.batch_size",
                    config->model.max_length, spec->max_samples, EMBEDDING_MAX_BATCH_IDS);
    }
    TokenList *lists = NEW(TokenList, count);
    spec->lists = lists;
    for (int column = 0; column < layout->columns.count; column++) {
        if (layout->queries[column] >= 0) {
            check_widths(config, layout, column);
            lists[spec->list_count++] = (TokenList){.column = column, .capacity = (int)tokens};
        }
    }
}
