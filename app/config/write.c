// A config as text: as YAML, as a flat list, and as its differences from another.
#include "app/config/settings.h"
#include "app/config/usage.h"

static bool is_given(const Config *config, const ConfigKey *key, int level) {
    return settings_find(config->origins, key, level) != NULL;
}

static bool has_value(const Config *config, const ConfigKey *key, int level) {
    return level_has(key, level) &&
           (is_given(config, key, level) || ((level == LEVEL_SECTION || level_is_task(level)) &&
                                             (key->initial || (key->flags & KEY_DERIVED))));
}

// What is inherited stays unwritten, so that an override of the written config still reaches it.
static bool is_written(const Config *config, const ConfigKey *key, int level) {
    return has_value(config, key, level) &&
           (is_given(config, key, level) ||
            (!(key->flags & KEY_IF_GIVEN) && config_uses(config, key)));
}

static char *value_text(const Config *config, const ConfigKey *key, int level) {
    Text text = {0};
    value_write(key, level_field(config, key, level), &text);
    return text.chars;
}

// Adds {a: 1, b: 2} for the tables' optimizer, for one table or for one task.
static void write_inner(const Config *config, int level, Text *text) {
    const char *separator = "";
    text_add(text, "{");
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        if (is_written(config, key, level)) {
            text_add(text, "%s%s: ", separator, level_leaf(key, level));
            value_write(key, level_field(config, key, level), text);
            separator = ", ";
        }
    }
    text_add(text, "}\n");
}

static void write_section_end(const Config *config, const char *last_key, Text *text, int indent) {
    if (text_starts_with(last_key, "model.") && config_has_tasks(config)) {
        text_add(text, "%*stasks:\n", indent, "");
        for (int task = 0; task < config->task_count; task++) {
            text_add(text, "%*s  ", indent, "");
            document_add_string(text, config->tasks[task].name);
            text_add(text, ": ");
            write_inner(config, LEVEL_FIRST_TASK - task, text);
        }
    }
    if (text_starts_with(last_key, "optimizer.") && config_given(config, "optimizer.embedding")) {
        text_add(text, "%*s  embedding: ", indent, "");
        write_inner(config, LEVEL_EMBEDDING_OPTIMIZER, text);
    }
    if (text_starts_with(last_key, "embedding.") && config->embedding.table_count > 0) {
        text_add(text, "%*s  tables:\n", indent, "");
        for (int table = 0; table < config->embedding.table_count; table++) {
            text_add(text, "%*s    ", indent, "");
            document_add_string(text, config->embedding.tables[table].name);
            text_add(text, ": ");
            write_inner(config, table, text);
        }
    }
}

void config_write(const Config *config, Text *text, int indent) {
    const char *last = "";
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        if (!is_written(config, key, LEVEL_SECTION)) {
            continue;
        }
        int section = (int)strcspn(key->name, ".");
        if (strncmp(key->name, last, (size_t)section + 1) != 0) {
            write_section_end(config, last, text, indent);
            text_add(text, "%*s%.*s:%s", indent, "", section, key->name,
                     key->name[section] ? "\n" : " ");
        }
        if (key->name[section]) {
            text_add(text, "%*s  %s: ", indent, "", key->name + section + 1);
        }
        value_write(key, level_field(config, key, LEVEL_SECTION), text);
        text_add(text, "\n");
        last = key->name;
    }
}

void config_flatten(const Config *config, unsigned without, Names *keys, Names *values) {
    int tasks = config->origins->tasks.count;
    if (tasks > 0) { // their order counts
        AUTO(text_free) Text names = {0};
        document_add_names(&names, &config->origins->tasks);
        names_add(keys, "tasks");
        names_add(values, names.chars);
    }
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        if ((key->flags & (without | (tasks > 0 ? KEY_ONLY_TASK : 0))) ||
            !config_model_reads(config, key)) {
            continue;
        }
        bool inheritable = has_value(config, key, LEVEL_SECTION);
        AUTO_FREE char *inherited = inheritable ? value_text(config, key, LEVEL_SECTION) : NULL;
        if (inherited) {
            names_add(keys, key->name);
            names_add(values, inherited);
        }
        for (int level = LEVEL_EMBEDDING_OPTIMIZER - tasks; level < config->embedding.table_count;
             level++) {
            if (level != LEVEL_SECTION && has_value(config, key, level)) {
                AUTO_FREE char *name = settings_key_name(config->origins, key, level);
                AUTO_FREE char *value = value_text(config, key, level);
                // A table's optimizer inherits from optimizer.embedding, so it is always listed.
                if (!inherited || (level >= 0 && (key->flags & KEY_OPTIMIZER)) ||
                    strcmp(value, inherited) != 0) {
                    names_add(keys, name);
                    names_add(values, value);
                }
            }
        }
    }
}

Names config_differences(const Config *a, const Config *b) {
    Names keys[2] = {{0}}, values[2] = {{0}}, different = {0};
    config_flatten(a, KEY_RESUME, &keys[0], &values[0]);
    config_flatten(b, KEY_RESUME, &keys[1], &values[1]);
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < keys[side].count; i++) {
            int other = names_find(&keys[!side], keys[side].items[i]);
            if (other < 0 ||
                (side == 0 && strcmp(values[0].items[i], values[1].items[other]) != 0)) {
                names_add(&different, keys[side].items[i]);
            }
        }
    }
    return different;
}
