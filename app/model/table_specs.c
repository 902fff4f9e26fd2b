#include "app/model/table_specs.h"

Optimizer optimizer_of(const OptimizerKeys *rule, ModelUse use) {
    return use == MODEL_SCORE ? (Optimizer){.kind = OPTIMIZER_SGD}
                              : (Optimizer){.kind = rule->name,
                                            .eps = (float)rule->eps,
                                            .momentum = (float)rule->momentum,
                                            .beta1 = (float)rule->betas[0],
                                            .beta2 = (float)rule->betas[1],
                                            .weight_decay = (float)rule->weight_decay,
                                            .l1 = (float)rule->l1,
                                            .l2 = (float)rule->l2,
                                            .beta = (float)rule->beta};
}

// Sets entries[c] to the entry of embedding.tables that names column c.
static void claim_columns(const Config *config, const Names *columns, const TableConfig *table,
                          const TableConfig **entries) {
    char *key = text_format("embedding.tables.%s", table->name);
    for (int i = 0; i < MAX(table->columns.count, 1); i++) {
        const char *name = table->columns.count ? table->columns.items[i] : table->name;
        int column = layout_find_column(config, key, columns, name);
        if (entries[column] && entries[column] != table) {
            config_fail(config, key, "the column '%s' is in the table '%s' already", name,
                        entries[column]->name);
        }
        entries[column] = table;
    }
}

// A table's own key if the config has it, else NULL.
static const char *own_key(const Config *config, const TableConfig *table, const char *leaf) {
    char *key = table->name ? text_format("embedding.tables.%s.%s", table->name, leaf) : NULL;
    return key && config_given(config, key) ? key : NULL;
}

// The embedding's parts, and then the extra ones of the table's column that needs most.
static RowSpec row_spec(const Config *config, const char *name, const TableConfig *table,
                        ExtraParts extra) {
    const char *own_dim = own_key(config, table, "dim");
    Widths parts =
        own_dim ? (Widths){.items = (int[]){table->dim}, .count = 1} : config->embedding.parts;
    RowSpec row = {.width = table->dim + extra.count * extra.width,
                   .part_count = parts.count + extra.count,
                   .optimizer = optimizer_of(&table->optimizer, MODEL_TRAIN)};
    if (row.width > EMBEDDING_MAX_DIM) {
        config_fail(config, own_dim ? own_dim : "model.embedding_dim",
                    "with the %d values that this model adds, the rows of the table '%s' would be "
                    "%d wide, and the limit is %d",
                    row.width - table->dim, name, row.width, EMBEDDING_MAX_DIM);
    }
    if (row.part_count > EMBEDDING_MAX_PARTS) {
        config_fail(config, "embedding.parts",
                    "with the %d that this model adds, the rows of the table '%s' would have %d "
                    "parts, and the limit is %d",
                    extra.count, name, row.part_count, EMBEDDING_MAX_PARTS);
    }
    for (int part = 0; part < row.part_count; part++) {
        row.parts[part] = part < parts.count ? parts.items[part] : extra.width;
    }
    return row;
}

static TableSpec table_spec(const Config *config, const char *name, const TableConfig *table,
                            ExtraParts extra) {
    int64_t rows = table->rows ? table->rows : (int64_t)table->modulus;
    if (table->initializer == INIT_SQRT_ROWS && rows == 0) {
        config_fail(config, table->name ? "embedding.tables" : "embedding.initializer",
                    "sqrt_rows needs the `rows` or the `modulus` of the table '%s'", name);
    }
    return (TableSpec){.name = name,
                       .dim = table->dim,
                       .row = row_spec(config, name, table, extra),
                       .lr = table->optimizer.lr,
                       .pooling = table->pooling,
                       .min_count = table->min_count,
                       .counts_per_row = table->min_count > 1 ? table->counts_per_row : 0,
                       .max_rows = table->max_rows,
                       .evict_after = table->evict_after,
                       .initializer = table->initializer,
                       .scale = (float)table->scale,
                       .rows = rows,
                       .modulus = table->modulus,
                       .has_padding = table->has_padding,
                       .padding_id = table->padding_id};
}

// Tables are numbered in the order of their first columns. A history that no table claims reads
// that of its query.
static void list_tables(const Config *config, Layout *layout) {
    const EmbeddingConfig *embedding = &config->embedding;
    int count = layout->columns.count;
    const TableConfig **entries = NEW(const TableConfig *, count);
    const TableConfig **sources = NEW(const TableConfig *, count);
    for (int i = 0; i < embedding->table_count; i++) {
        claim_columns(config, &layout->columns, &embedding->tables[i], entries);
    }
    ExtraParts *extras = NEW(ExtraParts, count);
    layout->column_table = NEW(int, count);
    for (int column = 0; column < count; column++) {
        int like =
            !entries[column] && layout->queries[column] >= 0 ? layout->queries[column] : column;
        const TableConfig *entry = entries[like] ? entries[like] : &embedding->defaults;
        const char *name = entry->columns.count ? entry->name : layout->columns.items[like];
        int table = names_find(&layout->table_names, name);
        if (table < 0) {
            table = layout->table_names.count;
            names_add(&layout->table_names, name);
            sources[table] = entry;
        } else if (sources[table] != entry) {
            config_fail(config, "embedding.tables",
                        "the table '%s' has the name of a column that it does not list", name);
        }
        layout->column_table[column] = table;
        ExtraParts extra =
            net_extra_parts(&config->model, layout->columns.items[column], entry->dim);
        extras[table] = extra.count > extras[table].count ? extra : extras[table];
    }
    layout->tables = NEW(TableSpec, layout->table_names.count);
    for (int t = 0; t < layout->table_names.count; t++) {
        layout->tables[t] = table_spec(config, layout->table_names.items[t], sources[t], extras[t]);
    }
}

static bool rows_are_alike(const TableSpec *a, const TableSpec *b) {
    // NOLINTNEXTLINE(*-memory-comparison, cert-*): it has no padding, and no NaN
    return a->dim == b->dim && memcmp(&a->row, &b->row, sizeof a->row) == 0;
}

// Engines are numbered in the order of their first tables.
static int number_engines(const Config *config, TableSpec *tables, int count) {
    const TableSpec *firsts[EMBEDDING_MAX_ENGINES];
    int engines = 0;
    for (TableSpec *table = tables; table < tables + count; table++) {
        while (table->engine < engines && !rows_are_alike(table, firsts[table->engine])) {
            table->engine++;
        }
        if (table->engine == EMBEDDING_MAX_ENGINES) {
            config_fail(config, "embedding.tables",
                        "the tables may have %d different pairs of a width and an optimizer, and "
                        "'%s' has one more",
                        EMBEDDING_MAX_ENGINES, table->name);
        }
        if (table->engine == engines) {
            firsts[engines++] = table;
        }
    }
    return engines;
}

int table_specs_make(const Config *config, ModelUse use, Layout *layout) {
    list_tables(config, layout);
    int engines = number_engines(config, layout->tables, layout->table_names.count);
    for (int t = 0; use == MODEL_SCORE && t < layout->table_names.count; t++) {
        layout->tables[t].row.optimizer = optimizer_of(NULL, use);
        layout->tables[t].max_rows = layout->tables[t].evict_after = 0;
    }
    return engines;
}
