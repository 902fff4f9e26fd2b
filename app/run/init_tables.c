// Refuses a train.init whose rows or optimizer state would mean something else.
#include "app/run/init.h"

// The layout of a config as it trains.
static Layout layout_of(const InitCheck *check, const Config *config) {
    return layout_make(config, check->schema, PRECISION_FP32, INT32_MAX, MODEL_TRAIN);
}

// Names the table's own key `leaf` where either config has it, and else the key `shared`.
static void require_of_table(const InitCheck *check, bool same, const char *table, const char *leaf,
                             const char *shared) {
    if (!same) {
        char *own = text_format("embedding.tables.%s.%s", table, leaf);
        require(check, same,
                config_given(check->config, own) || config_given(check->old, own) ? own : shared);
    }
}

// The tables are compared as they come out, whichever keys say so.
void init_check_tables(const InitCheck *check) {
    Layout now = layout_of(check, check->config), old = layout_of(check, check->old);
    for (int column = 0; column < now.columns.count; column++) {
        const TableSpec *a = spec_column_table(&now.embedding, column);
        const TableSpec *b = spec_column_table(&old.embedding, column);
        require(check, now.queries[column] == old.queries[column], "model.attention");
        if (strcmp(a->name, b->name) != 0) {
            config_fail(
                check->config, "embedding.tables",
                "the column '%s' reads the table '%s', but '%s' in %s, which train.init names",
                now.columns.items[column], a->name, b->name, check->path);
        }
        require_of_table(check, a->dim == b->dim, a->name, "dim", "model.embedding_dim");
        require_of_table(check, a->modulus == b->modulus, a->name, "modulus", "embedding.modulus");
        require_of_table(check,
                         a->has_padding == b->has_padding &&
                             (!a->has_padding || a->padding_id == b->padding_id),
                         a->name, "padding_id", "embedding.padding_id");
        bool pooled = column >= now.embedding.singles && now.queries[column] < 0;
        require_of_table(check, !pooled || a->pooling == b->pooling, a->name, "pooling",
                         "embedding.pooling");
    }
}

// After init_check_tables, so both have the same tables.
void init_check_optimizer(const InitCheck *check) {
    require(check, check->config->optimizer.dense.name == check->old->optimizer.dense.name,
            "optimizer.name");
    Layout now = layout_of(check, check->config), old = layout_of(check, check->old);
    for (int table = 0; table < now.table_names.count; table++) {
        const char *name = now.tables[table].name;
        const RowSpec *a = &now.tables[table].row, *b = &old.tables[table].row;
        require_of_table(check, a->optimizer.kind == b->optimizer.kind, name, "optimizer.name",
                         "optimizer.embedding.name");
        require_of_table(check,
                         a->optimizer.kind != OPTIMIZER_ROWWISE_ADAGRAD ||
                             memcmp(a->parts, b->parts, sizeof a->parts) == 0,
                         name, "dim", "embedding.parts");
    }
}
