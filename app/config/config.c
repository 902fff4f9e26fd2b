#include "app/config/config.h"

#include "app/config/check.h"
#include "app/config/layers.h"
#include "app/config/tasks.h"
#include "app/config/usage.h"

// Of two keys that exclude each other, the one from the later file or an override wins.
static void prefer_later(ConfigOrigins *origins, const char *one, const char *other) {
    Setting *a = settings_named(origins, one), *b = settings_named(origins, other);
    if (a && b && a->layer != b->layer) {
        settings_remove(origins, a->layer < b->layer ? a : b);
    }
}

static void read_level(Config *config, int level) {
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        if (!level_has(key, level)) {
            continue;
        }
        Setting *setting = settings_find(config->origins, key, level);
        if (setting && setting->value.kind == NODE_NULL && !config_model_reads(config, key)) {
            settings_remove(config->origins, setting); // model.name and attention were read before
            setting = NULL;
        }
        void *field = level_field(config, key, level);
        if (setting) {
            value_read(key, &setting->value, field);
        } else if ((level == LEVEL_SECTION || level_is_task(level)) && key->initial) {
            value_read(key, document_parse(key->initial, strlen(key->initial), key->name), field);
        }
        if (setting && strcmp(key->name, "embedding.padding_id") == 0) {
            TableConfig *table = (TableConfig *)((char *)field - key->offset);
            table->has_padding = true;
        }
    }
}

static void derive(Config *config) {
    ModelSpec *model = &config->model;
    net_complete_model(model, config->tasks, config->task_count);
    int dim = model->embedding_dim;
    model->second_mlp = model->second_mlp.items ? model->second_mlp : model->top_mlp;
    if (!config_given(config, "model.second_dropout")) {
        model->second_dropout = model->dropout;
    }
    if (!config->model.bottom_mlp.items) {
        int widths[] = {256, 64, dim};
        config->model.bottom_mlp =
            (Widths){.items = memory_copy(widths, sizeof widths), .count = COUNT_OF(widths)};
    }
    EmbeddingConfig *embedding = &config->embedding;
    if (!embedding->parts.items) {
        embedding->parts = (Widths){.items = memory_copy(&dim, sizeof dim), .count = 1};
    }
}

// A config has a scope of its own, which its loader opens and this closes.
static Config *resolve(ConfigOrigins *origins, const Names *overrides) {
    settings_add_overrides(origins, overrides);
    prefer_later(origins, "data.valid", "data.valid_fraction");
    prefer_later(origins, "data.valid_rows", "data.valid_fraction");
    prefer_later(origins, "data.test", "data.test_fraction");
    prefer_later(origins, "data.test_rows", "data.test_fraction");
    Config *config = NEW(Config, 1);
    config->origins = origins;
    config->train.steps = -1;
    tasks_replace_keys(config);
    read_level(config, LEVEL_SECTION);
    tasks_create(config);
    for (int task = 0; task < origins->tasks.count; task++) {
        read_level(config, LEVEL_FIRST_TASK - task);
    }
    config->optimizer.embedding = config->optimizer.dense;
    read_level(config, LEVEL_EMBEDDING_OPTIMIZER);
    EmbeddingConfig *embedding = &config->embedding;
    derive(config);
    embedding->defaults.dim = config->model.embedding_dim;
    embedding->defaults.optimizer = config->optimizer.embedding;
    embedding->table_count = origins->tables.count;
    embedding->tables = NEW(TableConfig, embedding->table_count);
    for (int table = 0; table < embedding->table_count; table++) {
        embedding->tables[table] = embedding->defaults;
        embedding->tables[table].name = origins->tables.items[table];
        read_level(config, table);
    }
    config_check(config);
    scope_close(scope_of(config));
    return config;
}

Config *config_load(const char *name, const Names *overrides) {
    scope_open();
    ConfigOrigins *origins = settings_create(name);
    if (name) {
        settings_add_file(origins, name);
    }
    return resolve(origins, overrides);
}

Config *config_from_text(const char *text, const char *name, const Names *overrides) {
    scope_open();
    ConfigOrigins *origins = settings_create(name);
    settings_add_document(origins, document_parse(text, strlen(text), origins->name), ".");
    return resolve(origins, overrides);
}

Config *config_from_node(const YamlNode *map, const Names *overrides) {
    scope_open();
    ConfigOrigins *origins = settings_create(map->file);
    settings_add_map(origins, map);
    Config *config = resolve(origins, overrides);
    for (int i = 0; i < origins->count; i++) { // `map` need not outlive the config
        YamlNode *value = &origins->settings[i].value;
        value->file = value->file == map->file ? origins->name : value->file;
    }
    return config;
}

static void refuse_model(const void *config, const char *key, const char *cause) {
    config_fail(config, key, "%s", cause);
}

NetSpec config_net_spec(const Config *config, int dense) {
    return (NetSpec){.model = config->model,
                     .tasks = config->tasks,
                     .task_count = config->task_count,
                     .dense = dense,
                     .precision = PRECISION_FP32,
                     .batch_size = config->train.batch_size,
                     .seed = config->train.seed,
                     .refuse = refuse_model,
                     .context = config};
}

static const ConfigKey *key_named(const char *name) {
    const ConfigKey *key = config_keys;
    while (strcmp(key->name, name) != 0) {
        key++;
    }
    return key;
}

Names config_words(const char *key) {
    return value_choices(key_named(key));
}

ShortString config_word(const char *key, int choice) {
    const char *choices = key_named(key)->choices;
    for (; choice > 0; choice--) {
        choices = strchr(choices, '|') + 1;
    }
    ShortString word;
    snprintf(word.chars, sizeof word.chars, "%.*s", (int)strcspn(choices, "|"), choices);
    return word;
}

ShortString config_choice(const Config *config, const char *key) {
    return config_word(key, *(const int *)level_field(config, key_named(key), LEVEL_SECTION));
}

static const Setting *find_at_or_below(const Config *config, const char *key) {
    const ConfigOrigins *origins = config->origins;
    size_t length = strlen(key);
    for (const Setting *s = origins->settings; s < origins->settings + origins->count; s++) {
        if (text_starts_with(s->name, key) && (!s->name[length] || s->name[length] == '.')) {
            return s;
        }
    }
    return NULL;
}

bool config_given(const Config *config, const char *key) {
    return find_at_or_below(config, key) != NULL;
}

const char *config_file_of(const Config *config, const char *key) {
    const Setting *setting = find_at_or_below(config, key);
    return setting && setting->value.line > 0 ? setting->value.file : NULL;
}

void config_require(const Config *config, const char *key) {
    const Setting *setting = find_at_or_below(config, key);
    if (!setting || (setting->value.kind == NODE_LIST && setting->value.count == 0)) {
        config_fail(config, key, "this key is required; add %s=PATH", key);
    }
}

void config_fail(const Config *config, const char *key, const char *format, ...) {
    FORMAT_INTO(cause, format);
    const Setting *setting = find_at_or_below(config, key);
    if (setting) {
        YamlNode at = setting->value;
        at.label = key;
        node_fail(&at, "%s", cause);
    }
    const char *name = config->origins->name;
    fail(EXIT_INPUT, "%s%s%s: %s", name ? name : "", name ? ": " : "", key, cause);
}
