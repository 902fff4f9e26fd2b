// Finds the old rows of each table, and refuses a train.init whose rows or optimizer state would
// mean something else. The tables are compared as they come out, whichever keys say so.
#include "app/init/parts.h"

// The layout of a config as it trains.
static Layout layout_of(const Config *config, const Schema *schema) {
    return layout_make(config, schema, PRECISION_FP32, INT32_MAX, MODEL_TRAIN);
}

// Names the table's own key `leaf` where either config has it, and else the key `shared`.
static void require_same_of_table(const InitCheck *check, bool same, const char *table,
                                  const char *leaf, const char *shared) {
    if (!same) {
        char *own = text_format("embedding.tables.%s.%s", table, leaf);
        require_same(check, same,
                     config_given(check->config, own) || config_given(check->old, own) ? own
                                                                                       : shared);
    }
}

static const char *query_of(const Layout *layout, int column) {
    return layout->queries[column] < 0 ? NULL : layout->columns.items[layout->queries[column]];
}

static void check_queries(const InitCheck *check, const TableMatch *match) {
    for (int column = 0; column < match->now.columns.count; column++) {
        if (match->columns[column] >= 0) {
            const char *a = query_of(&match->now, column),
                       *b = query_of(&match->old, match->columns[column]);
            require_same(check, a && b ? text_equals(a, b) : a == b, "model.attention");
        }
    }
}

// The old table of its name, or else that of its first column that the old model has.
static int find_source(const InitCheck *check, const TableMatch *match, int table) {
    const Layout *now = &match->now, *old = &match->old;
    int named = names_find(&old->table_names, now->tables[table].name), first = -1;
    for (int column = now->columns.count - 1; column >= 0; column--) {
        if (now->column_table[column] == table && match->columns[column] >= 0) {
            first = column;
            if (old->column_table[match->columns[column]] == named) {
                return named;
            }
        }
    }
    if (first < 0) {
        return named;
    }
    int source = old->column_table[match->columns[first]];
    if (named >= 0) {
        config_fail(check->config, "embedding.tables",
                    "the column '%s' reads the table '%s', but '%s' in %s, which train.init names",
                    now->columns.items[first], now->tables[table].name, old->tables[source].name,
                    check->path);
    }
    return source;
}

static void check_rows(const InitCheck *check, const TableSpec *a, const TableSpec *b) {
    require_same_of_table(check, a->dim == b->dim, a->name, "dim", "model.embedding_dim");
    require_same_of_table(check, a->modulus == b->modulus, a->name, "modulus", "embedding.modulus");
    require_same_of_table(check,
                          a->has_padding == b->has_padding &&
                              (!a->has_padding || a->padding_id == b->padding_id),
                          a->name, "padding_id", "embedding.padding_id");
    if (!check->config->train.init_optimizer) {
        return;
    }
    require_same_of_table(check, a->row.optimizer.kind == b->row.optimizer.kind, a->name,
                          "optimizer.name", "optimizer.embedding.name");
    size_t shared = (size_t)MIN(a->row.part_count, b->row.part_count) * sizeof(int);
    require_same_of_table(check,
                          a->row.optimizer.kind != OPTIMIZER_ROWWISE_ADAGRAD ||
                              memcmp(a->row.parts, b->row.parts, shared) == 0,
                          a->name, "dim", "embedding.parts");
}

static bool is_listed_alike(const Names *a, const Names *b, const char *column) {
    return (schema_find(a, column) >= 0) == (schema_find(b, column) >= 0);
}

static void check_column(const InitCheck *check, const TableMatch *match, int column) {
    const Layout *now = &match->now, *old = &match->old;
    const ModelSpec *model = &check->config->model, *old_model = &check->old->model;
    int there = match->columns[column];
    const char *name = now->columns.items[column];
    const TableSpec *a = spec_column_table(&now->embedding, column);
    const TableSpec *b = spec_column_table(&old->embedding, there);
    bool pooled = column >= now->embedding.singles && there >= old->embedding.singles &&
                  now->queries[column] < 0;
    require_same_of_table(check, !pooled || a->pooling == b->pooling, a->name, "pooling",
                          "embedding.pooling");
    require_same(check, is_listed_alike(&model->gate_columns, &old_model->gate_columns, name),
                 "model.gate_columns");
    require_same(
        check, is_listed_alike(&model->second_gate_columns, &old_model->second_gate_columns, name),
        "model.second_gate_columns");
}

TableMatch init_match_tables(const InitCheck *check, const Schema *schema) {
    TableMatch match = {.now = layout_of(check->config, schema),
                        .old = layout_of(check->old, &check->manifest->schema)};
    const Layout *now = &match.now, *old = &match.old;
    match.tables = NEW(int, now->table_names.count);
    match.columns = NEW(int, now->columns.count);
    for (int column = 0; column < now->columns.count; column++) {
        match.columns[column] = names_find(&old->columns, now->columns.items[column]);
    }
    check_queries(check, &match);
    for (int table = 0; table < now->table_names.count; table++) {
        match.tables[table] = find_source(check, &match, table);
        if (match.tables[table] >= 0) {
            check_rows(check, &now->tables[table], &old->tables[match.tables[table]]);
        }
    }
    for (int column = 0; column < now->columns.count; column++) {
        int *there = &match.columns[column];
        if (*there >= 0 && old->column_table[*there] == match.tables[now->column_table[column]]) {
            check_column(check, &match, column);
        } else {
            *there = -1;
        }
    }
    return match;
}
