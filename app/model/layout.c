// From a config and a data set's columns to the specs of the tables and the network.
#include "app/model/attention.h"
#include "app/model/next_items.h"
#include "app/model/table_specs.h"

#include <stdlib.h>

int layout_find_column(const Config *config, const char *key, const Names *columns,
                       const char *name) {
    int column = schema_find(columns, name);
    if (column < 0) {
        config_fail(config, key, "there is no column of ids named '%s'; the nearest is '%s'", name,
                    names_nearest(columns, name));
    }
    return column;
}

// Returns the number of single columns.
static int list_columns(const Config *config, const Schema *schema, Names *columns) {
    Schema read = transform_schema(
        &(Transform){.columns = schema->dense.count, .buckets = config->data.buckets}, schema);
    for (int i = 0; i < schema_id_count(&read); i++) {
        const char *name = schema_id_column(&read, i);
        if (names_find(columns, name) >= 0) {
            config_fail(config, config->data.buckets ? "data.buckets" : "data.sparse",
                        "there would be two columns of ids named '%s'", name);
        }
        names_add(columns, name);
    }
    if (config_ranks_items(config)) {
        next_items_choose_columns(config, schema, columns);
    }
    if (columns->count == 0) {
        config_fail(config, "data.sparse",
                    "the model needs a column of ids: give data.sparse, data.bags or data.buckets");
    }
    return read.sparse.count;
}

static const char *store_directory(const Config *config, ModelUse use) {
    const char *temporary = getenv("TMPDIR");
    return config->embedding.directory            ? config->embedding.directory
           : use == MODEL_TRAIN && config->output ? config->output
           : temporary && temporary[0]            ? temporary
                                                  : "/var/tmp";
}

// The columns of an engine form a group of features.
static void group_columns(Layout *layout) {
    int count = layout->columns.count;
    NetColumn *columns = NEW(NetColumn, count);
    FeatureGroup *groups = NEW(FeatureGroup, layout->embedding.engine_count);
    for (int c = 0; c < count; c++) {
        const TableSpec *table = spec_column_table(&layout->embedding, c);
        FeatureGroup *group = &groups[table->engine];
        int list = spec_column_list(&layout->embedding, c);
        group->width = table->row.width;
        columns[c] = (NetColumn){.name = layout->columns.items[c],
                                 .dim = table->dim,
                                 .group = table->engine,
                                 .field = list >= 0 ? list : group->fields++,
                                 .is_history = list >= 0,
                                 .query = layout->queries[c]};
    }
    layout->net.columns = columns;
    layout->net.column_count = count;
    layout->net.groups = groups;
    layout->net.group_count = layout->embedding.engine_count;
}

static int64_t greatest_min_count(const Layout *layout) {
    int64_t most = 1;
    for (int t = 0; t < layout->table_names.count; t++) {
        most = MAX(most, layout->tables[t].min_count);
    }
    return most;
}

static void start_tables_at_zero(Layout *layout, const Names *names) {
    for (TableSpec *table = layout->tables; table < layout->tables + layout->table_names.count;
         table++) {
        if (names_find(names, table->name) >= 0) {
            table->initializer = INIT_CONSTANT;
            table->scale = 0;
        }
    }
}

Layout layout_make(const Config *config, const Schema *schema, Precision precision, int ranks,
                   ModelUse use) {
    const EmbeddingConfig *embedding = &config->embedding;
    Layout layout = {0};
    int singles = list_columns(config, schema, &layout.columns);
    layout.queries = attention_find_queries(config, &layout.columns, singles);
    int engines = table_specs_make(config, use, &layout);
    start_tables_at_zero(&layout, &schema->zero_tables);
    layout.embedding = (EmbeddingSpec){
        .tables = layout.tables,
        .table_count = layout.table_names.count,
        .engine_count = engines,
        .singles = singles,
        .bags = layout.columns.count - singles,
        .column_table = layout.column_table,
        .min_count = greatest_min_count(&layout),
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
    if (config_ranks_items(config)) {
        next_items_add_lists(config, &layout, use);
    } else {
        attention_add_lists(config, &layout);
    }
    layout.net = config_net_spec(config, schema->dense.count);
    layout.net.dense_names = names_copy(&schema->dense);
    group_columns(&layout);
    layout.net.only_bags = singles == 0 && engines == 1 && layout.embedding.list_count == 0;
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
