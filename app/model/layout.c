// From a config and a data set's columns to the specs of the engine and the network.
#include "app/model/model.h"

#include <stdlib.h>

static Optimizer optimizer_of(const OptimizerKeys *rule, ModelUse use) {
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

// Returns the number of single columns.
static int list_columns(const Config *config, const Schema *schema, Names *columns) {
    Schema read = transform_schema(
        &(Transform){.columns = schema->dense.count, .buckets = config->data.buckets}, schema);
    for (int i = 0; i < read.sparse.count + read.bags.count; i++) {
        const char *name = schema_id_column(&read, i);
        if (names_find(columns, name) >= 0) {
            config_fail(config, config->data.buckets ? "data.buckets" : "data.sparse",
                        "there would be two columns of ids named '%s'", name);
        }
        names_add(columns, name);
    }
    if (columns->count == 0) {
        config_fail(config, "data.sparse",
                    "the model needs a column of ids: give data.sparse, data.bags or data.buckets");
    }
    return read.sparse.count;
}

// Sets entries[c] to the entry of embedding.tables that names column c.
static void claim_columns(const Config *config, const Names *columns, const TableConfig *table,
                          const TableConfig **entries) {
    char *key = text_format("embedding.tables.%s", table->name);
    for (int i = 0; i < MAX(table->columns.count, 1); i++) {
        const char *name = table->columns.count ? table->columns.items[i] : table->name;
        int column = schema_find(columns, name);
        if (column < 0) {
            config_fail(config, key, "there is no column of ids named '%s'; the nearest is '%s'",
                        name, names_nearest(columns, name));
        }
        if (entries[column] && entries[column] != table) {
            config_fail(config, key, "the column '%s' is in the table '%s' already", name,
                        entries[column]->name);
        }
        entries[column] = table;
    }
}

static TableSpec table_spec(const Config *config, const char *name, const TableConfig *table) {
    int64_t rows = table->rows ? table->rows : (int64_t)table->modulus;
    if (table->initializer == INIT_SQRT_ROWS && rows == 0) {
        config_fail(config, table->name ? "embedding.tables" : "embedding.initializer",
                    "sqrt_rows needs the `rows` or the `modulus` of the table '%s'", name);
    }
    return (TableSpec){.name = name,
                       .initializer = table->initializer,
                       .scale = (float)table->scale,
                       .rows = rows,
                       .modulus = table->modulus,
                       .has_padding = table->has_padding,
                       .padding_id = table->padding_id};
}

// Tables are numbered in the order of their first columns.
static void list_tables(const Config *config, Layout *layout) {
    const EmbeddingConfig *embedding = &config->embedding;
    int count = layout->columns.count;
    const TableConfig **entries = NEW(const TableConfig *, count);
    const TableConfig **sources = NEW(const TableConfig *, count);
    for (int i = 0; i < embedding->table_count; i++) {
        claim_columns(config, &layout->columns, &embedding->tables[i], entries);
    }
    layout->tables = NEW(TableSpec, count);
    layout->column_table = NEW(int, count);
    for (int column = 0; column < count; column++) {
        const TableConfig *entry = entries[column] ? entries[column] : &embedding->defaults;
        const char *name = entry->columns.count ? entry->name : layout->columns.items[column];
        int table = names_find(&layout->table_names, name);
        if (table < 0) {
            table = layout->table_names.count;
            names_add(&layout->table_names, name);
            layout->tables[table] = table_spec(config, layout->table_names.items[table], entry);
            sources[table] = entry;
        } else if (sources[table] != entry) {
            config_fail(config, "embedding.tables",
                        "the table '%s' has the name of a column that it does not list", name);
        }
        layout->column_table[column] = table;
    }
}

static const char *store_directory(const Config *config, ModelUse use) {
    const char *temporary = getenv("TMPDIR");
    return config->embedding.directory            ? config->embedding.directory
           : use == MODEL_TRAIN && config->output ? config->output
           : temporary && temporary[0]            ? temporary
                                                  : "/var/tmp";
}

Layout layout_make(const Config *config, const Schema *schema, Precision precision, int ranks,
                   ModelUse use) {
    const EmbeddingConfig *embedding = &config->embedding;
    Layout layout = {0};
    int singles = list_columns(config, schema, &layout.columns);
    list_tables(config, &layout);
    layout.embedding = (EmbeddingSpec){
        .tables = layout.tables,
        .table_count = layout.table_names.count,
        .singles = singles,
        .bags = layout.columns.count - singles,
        .column_table = layout.column_table,
        .dim = config->model.embedding_dim,
        .parts = embedding->parts.items,
        .part_count = embedding->parts.count,
        .pooling = embedding->pooling,
        .min_count = embedding->min_count,
        .optimizer = optimizer_of(&config->optimizer.embedding, use),
        .l2 = use == MODEL_TRAIN ? (float)embedding->l2 : 0,
        .clip = use == MODEL_TRAIN && config->optimizer.clip_norm > 0,
        .store = embedding->store,
        .cache_bytes = (size_t)(embedding->cache_mb * (1 << 20)),
        .store_bytes = (size_t)ceil(embedding->store_mb * (1 << 20)),
        .directory = store_directory(config, use),
        .row_type = embedding->row_type,
        .exchange_type = embedding->exchange == EXCHANGE_AUTO ? precision_type(precision)
                                                              : (Type)embedding->exchange,
        .feature_type = precision_type(precision),
        .max_samples = (int)divide_up(config->train.batch_size, ranks),
        .seed = config->train.seed};
    layout.net = config_net_spec(config, schema->dense.count, layout.columns.count);
    layout.net.only_bags = singles == 0;
    layout.net.precision = precision;
    layout.net.optimizer = optimizer_of(&config->optimizer.dense, use);
    // The builder may refuse these columns.
    layout.embedding.lead = net_footprint(&layout.net, ranks).lead;
    if ((int64_t)layout.embedding.max_samples * layout.columns.count > EMBEDDING_MAX_BATCH_IDS) {
        config_fail(config, "train.batch_size", "a rank's part of a batch may have at most %d ids",
                    EMBEDDING_MAX_BATCH_IDS);
    }
    return layout;
}
