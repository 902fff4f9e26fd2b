#include "app/config/check.h"

#include "app/config/layers.h"
#include "app/config/tasks.h"
#include "app/config/usage.h"

static void check_split(const Config *config, const char *split, const Names *paths,
                        double fraction, const RowRange *rows) {
    char *key = text_format("data.%s_fraction", split);
    if (fraction > 0 && (paths->count > 0 || rows->given)) {
        config_fail(config, key, "it excludes data.%s and data.%s_rows", split, split);
    }
}

static void check_data(const Config *config) {
    const DataConfig *data = &config->data;
    check_split(config, "valid", &data->valid, data->valid_fraction, &data->valid_rows);
    check_split(config, "test", &data->test, data->test_fraction, &data->test_rows);
    if (data->valid_fraction + data->test_fraction >= 1) {
        config_fail(config, "data.test_fraction",
                    "with valid_fraction it leaves no rows to train on");
    }
    if (data->leave_last_out && (data->valid.count + data->test.count > 0 ||
                                 data->valid_fraction + data->test_fraction > 0 ||
                                 data->valid_rows.given || data->test_rows.given)) {
        config_fail(config, "data.leave_last_out",
                    "it takes the validation and the test from data.train; set it to false to "
                    "give those otherwise");
    }
    if (data->buckets == 1) {
        config_fail(config, "data.buckets", "expected 0, or 2 or more");
    }
}

static void refuse_unused_keys(const Config *config) {
    const ConfigOrigins *origins = config->origins;
    Names unused = {0};
    for (const Setting *s = origins->settings; s < origins->settings + origins->count; s++) {
        if (!config_model_has(config, s->key)) {
            names_add(&unused, s->name);
        }
    }
    if (unused.count > 0) {
        config_fail(config, unused.items[0],
                    "the model %s does not use this key; leave it out, or add %s=null",
                    config_choice(config, "model.name").chars, names_join(&unused, "=null "));
    }
}

static void check_model(const Config *config) {
    refuse_unused_keys(config);
    // What the builder refuses with any data is refused before data is read.
    bool dense = config->model.bottom_mlp.count > 0 &&
                 (config->data.dense.count > 0 || !config_given(config, "data.dense"));
    NetSpec spec = config_net_spec(config, dense);
    int dim = config->model.embedding_dim;
    spec.model.gate_columns = spec.model.second_gate_columns = (Names){0};
    ExtraParts extra = net_extra_parts(&spec.model, "", dim);
    spec.columns = (NetColumn[]){{.name = "", .dim = dim}, {.name = "", .dim = dim, .field = 1}};
    spec.groups = &(FeatureGroup){.fields = 2, .width = dim + extra.count * extra.width};
    spec.column_count = 2;
    spec.group_count = 1;
    net_footprint(&spec, 1);
}

static void check_table(const Config *config, const TableConfig *table) {
    char *key = table->name ? text_format("embedding.tables.%s", table->name)
                            : text_copy("embedding.scale");
    if (table->scale < 0 && table->initializer != INIT_CONSTANT) {
        config_fail(config, key, "only the constant initializer takes a negative scale");
    }
}

static void check_embedding(const Config *config) {
    const EmbeddingConfig *embedding = &config->embedding;
    int width = 0;
    for (int i = 0; i < embedding->parts.count; i++) {
        width += embedding->parts.items[i];
    }
    if (width != config->model.embedding_dim) {
        config_fail(config, "embedding.parts",
                    "the widths add up to %d, not to model.embedding_dim, %d", width,
                    config->model.embedding_dim);
    }
    if (embedding->parts.count > EMBEDDING_MAX_PARTS) {
        config_fail(config, "embedding.parts", "there may be %d parts", EMBEDDING_MAX_PARTS);
    }
    if (embedding->l2 > 0 && embedding->store != STORE_DEVICE) {
        config_fail(config, "embedding.l2",
                    "it updates every row at every step, so it needs embedding.store: device");
    }
    check_table(config, &embedding->defaults);
    for (int i = 0; i < embedding->table_count; i++) {
        check_table(config, &embedding->tables[i]);
    }
}

static void check_training(const Config *config) {
    const TrainConfig *train = &config->train;
    if (train->init_optimizer && !train->init) {
        config_fail(config, "train.init_optimizer", "it needs train.init");
    }
}

void config_check(const Config *config) {
    check_data(config);
    tasks_check(config);
    check_model(config);
    check_embedding(config);
    check_training(config);
}

void config_check_scoring_overrides(const Names *overrides) {
    AUTO_SCOPE;
    ConfigOrigins *origins = settings_create(NULL);
    settings_add_overrides(origins, overrides);
    for (const Setting *s = origins->settings; s < origins->settings + origins->count; s++) {
        if (!(s->key->flags & KEY_SCORING)) {
            node_fail(&s->value,
                      "a trained model cannot change this key; `dlrm --keys` marks those "
                      "that it can");
        }
    }
}
