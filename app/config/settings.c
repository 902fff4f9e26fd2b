#include "app/config/settings.h"

static const char *const sections[] = {
    "data", "model", "embedding", "optimizer", "train", EMBEDDING_OPTIMIZER, NULL};

bool settings_is_section(const char *name) {
    return text_any(text_equals, name, sections);
}

static char *dotted_name(const ConfigOrigins *origins, int level, const char *leaf) {
    if (level_is_task(level)) {
        return text_format("tasks.%s.%s", origins->tasks.items[LEVEL_FIRST_TASK - level], leaf);
    }
    return level == LEVEL_SECTION ? text_copy(leaf)
           : level == LEVEL_EMBEDDING_OPTIMIZER
               ? text_format(EMBEDDING_OPTIMIZER ".%s", leaf)
               : text_format(TABLES ".%s.%s", origins->tables.items[level], leaf);
}

char *settings_key_name(const ConfigOrigins *origins, const ConfigKey *key, int level) {
    return dotted_name(origins, level, level_leaf(key, level));
}

Setting *settings_find(const ConfigOrigins *origins, const ConfigKey *key, int level) {
    for (int i = 0; i < origins->count; i++) {
        if (origins->settings[i].key == key && origins->settings[i].level == level) {
            return &origins->settings[i];
        }
    }
    return NULL;
}

Setting *settings_named(const ConfigOrigins *origins, const char *name) {
    for (int i = 0; i < origins->count; i++) {
        if (strcmp(origins->settings[i].name, name) == 0) {
            return &origins->settings[i];
        }
    }
    return NULL;
}

void settings_remove(ConfigOrigins *origins, Setting *setting) {
    *setting = origins->settings[--origins->count];
}

// A key that is right but in the wrong section is nearer than any misspelling.
__attribute__((noreturn)) static void fail_unknown(const ConfigOrigins *origins, const char *name,
                                                   int level, const YamlNode *at) {
    Names known = {0};
    const char *nearest = NULL;
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        if (level_has(key, level)) {
            char *full = settings_key_name(origins, key, level);
            names_add(&known, full);
            if (!nearest && strcmp(key_leaf(full), key_leaf(name)) == 0) {
                nearest = known.items[known.count - 1];
            }
        }
    }
    if (level == LEVEL_SECTION) {
        Names all = names_of(sections);
        names_add_all(&known, &all);
        names_add(&known, TABLES);
        names_add(&known, "tasks");
        names_add(&known, "extends");
    }
    node_fail(at, "unknown key '%.300s'; the nearest valid key is '%s'", name,
              nearest ? nearest : names_nearest(&known, name));
}

// An empty value takes back a key that has no default.
static void set_key(ConfigOrigins *origins, const ConfigKey *key, int level, const YamlNode *at,
                    const YamlNode *value) {
    Setting *earlier = settings_find(origins, key, level);
    if (earlier && earlier->layer == origins->layer && at->line > 0) {
        node_fail(at, "the key '%s' is repeated; it is first given on line %d", earlier->name,
                  earlier->value.line);
    }
    if (earlier) {
        settings_remove(origins, earlier);
    }
    if (value->kind == NODE_NULL && (!key->initial || level != LEVEL_SECTION)) {
        return;
    }
    Setting *setting = APPEND(origins->settings, origins->count);
    *setting = (Setting){.key = key,
                         .level = level,
                         .name = settings_key_name(origins, key, level),
                         .value = *value,
                         .layer = origins->layer};
    setting->value.label = setting->name;
}

void settings_require_map(const YamlNode *node, const char *name) {
    YamlNode labelled = *node;
    labelled.label = NULL;
    if (node->kind != NODE_MAP && node->kind != NODE_NULL) {
        node_fail(&labelled, "%s must be a map of keys, with a space after each colon", name);
    }
}

void settings_set(ConfigOrigins *origins, int level, const char *leaf, const YamlNode *at,
                  const YamlNode *value) {
    const ConfigKey *key = level_find_key(leaf, level);
    if (!key) {
        fail_unknown(origins, dotted_name(origins, level, leaf), level, at);
    }
    set_key(origins, key, level, at, value);
}

void settings_drop_keys(ConfigOrigins *origins, int level, unsigned flags) {
    for (int i = origins->count - 1; i >= 0; i--) {
        Setting *setting = &origins->settings[i];
        if (setting->level == level && (setting->key->flags & flags) == flags) {
            settings_remove(origins, setting);
        }
    }
}

void settings_drop_level(ConfigOrigins *origins, int level) {
    bool task = level_is_task(level);
    settings_drop_keys(origins, level, 0);
    for (int i = 0; i < origins->count; i++) {
        int *other = &origins->settings[i].level;
        *other += task ? *other < level : -(*other > level);
    }
    Names *names = task ? &origins->tasks : &origins->tables;
    names_remove(names, names->items[task ? LEVEL_FIRST_TASK - level : level]);
}

ConfigOrigins *settings_create(const char *name) {
    ConfigOrigins *origins = NEW(ConfigOrigins, 1);
    *origins = (ConfigOrigins){.settings = NEW(Setting, 1), .name = text_copy(name)};
    return origins;
}
