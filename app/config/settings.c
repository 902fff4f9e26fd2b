#include "app/config/settings.h"

#include "app/config/tasks.h"
#include "runtime/base/files.h"

#define TABLES "embedding.tables"
#define ATTENTION "model.attention"
#define EMBEDDING_RULE "optimizer.embedding"
enum { MAX_EXTENDS = 16, MAX_TABLES = 2048, MAX_TABLE_NAME = 256 };

static const char *const sections[] = {"data",  "model",        "embedding", "optimizer",
                                       "train", EMBEDDING_RULE, NULL};

static const char *leaf_of(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

bool level_has(const ConfigKey *key, int level) {
    if (level_is_task(level) || (key->flags & KEY_TASK)) {
        return level_is_task(level) && (key->flags & KEY_TASK);
    }
    return level == LEVEL_SECTION          ? !(key->flags & KEY_TABLE_ONLY)
           : level == LEVEL_EMBEDDING_RULE ? (key->flags & KEY_RULE) != 0
                                           : (key->flags & (KEY_TABLE | KEY_RULE)) != 0;
}

const char *level_leaf(const ConfigKey *key, int level) {
    bool whole = level == LEVEL_SECTION || (level >= 0 && (key->flags & KEY_RULE));
    return whole ? key->name : leaf_of(key->name);
}

char *level_name(const ConfigOrigins *origins, const ConfigKey *key, int level) {
    if (level_is_task(level)) {
        return text_format("tasks.%s.%s", origins->tasks.items[LEVEL_FIRST_TASK - level],
                           leaf_of(key->name));
    }
    return level == LEVEL_SECTION ? text_copy(key->name)
           : level == LEVEL_EMBEDDING_RULE
               ? text_format(EMBEDDING_RULE ".%s", leaf_of(key->name))
               : text_format(TABLES ".%s.%s", origins->tables.items[level], level_leaf(key, level));
}

void *level_field(const Config *config, const ConfigKey *key, int level) {
    const void *base = config;
    if (key->flags & KEY_LABEL) {
        base = &config->data.import.labels[LEVEL_FIRST_TASK - level];
    } else if (key->flags & KEY_TASK) {
        base = &config->tasks[LEVEL_FIRST_TASK - level];
    } else if (key->flags & KEY_RULE) {
        base = level == LEVEL_SECTION ? &config->optimizer.dense
               : level < 0            ? &config->optimizer.embedding
                                      : &config->embedding.tables[level].optimizer;
    } else if (key->flags & KEY_TABLE) {
        base = level < 0 ? &config->embedding.defaults : &config->embedding.tables[level];
    }
    return (char *)base + key->offset;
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

// The key that `name` means at the level.
static const ConfigKey *find_key(const char *name, int level) {
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        if (level_has(key, level) && strcmp(level_leaf(key, level), name) == 0) {
            return key;
        }
    }
    return NULL;
}

// A key that is right but in the wrong section is nearer than any misspelling.
__attribute__((noreturn)) static void fail_unknown(const ConfigOrigins *origins, const char *name,
                                                   int level, const YamlNode *at) {
    Names known = {0};
    const char *nearest = NULL;
    for (const ConfigKey *key = config_keys; key < config_keys + config_key_count; key++) {
        if (level_has(key, level)) {
            char *full = level_name(origins, key, level);
            names_add(&known, full);
            if (!nearest && strcmp(leaf_of(full), leaf_of(name)) == 0) {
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

// An empty value takes back a key that has no default. `at` is where the key stands.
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
                         .name = level_name(origins, key, level),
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

static int table_level(ConfigOrigins *origins, const char *table, const YamlNode *at) {
    if (names_find(&origins->tables, table) < 0) {
        value_check_text(at, table);
        if (!*table || strlen(table) > MAX_TABLE_NAME || origins->tables.count == MAX_TABLES) {
            node_fail(at, "there may be %d tables, with names of 1 to %d bytes", MAX_TABLES,
                      MAX_TABLE_NAME);
        }
        names_add(&origins->tables, table);
    }
    return names_find(&origins->tables, table);
}

void settings_set_inner(ConfigOrigins *origins, int level, const char *leaf, const YamlNode *at,
                        const YamlNode *value) {
    const ConfigKey *key = find_key(leaf, level);
    if (!key) {
        fail_unknown(
            origins,
            level_is_task(level)
                ? text_format("tasks.%s.%s", origins->tasks.items[LEVEL_FIRST_TASK - level], leaf)
                : text_format(TABLES ".%s.%s", origins->tables.items[level], leaf),
            level, at);
    }
    set_key(origins, key, level, at, value);
}

static void set_table_key(ConfigOrigins *origins, const char *table, const char *leaf,
                          const YamlNode *at, const YamlNode *value) {
    settings_set_inner(origins, table_level(origins, table, at), leaf, at, value);
}

// Takes back a table's keys that have all of `flags`.
static void drop_keys(ConfigOrigins *origins, int level, unsigned flags) {
    for (int i = origins->count - 1; i >= 0; i--) {
        Setting *setting = &origins->settings[i];
        if (setting->level == level && (setting->key->flags & flags) == flags) {
            settings_remove(origins, setting);
        }
    }
}

void settings_drop_inner(ConfigOrigins *origins, int level) {
    bool task = level_is_task(level);
    drop_keys(origins, level, 0);
    for (int i = 0; i < origins->count; i++) {
        int *other = &origins->settings[i].level;
        *other += task ? *other < level : -(*other > level);
    }
    Names *names = task ? &origins->tasks : &origins->tables;
    names_remove(names, names->items[task ? LEVEL_FIRST_TASK - level : level]);
}

// A table's optimizer is a map, or just the rule's name.
static void set_table_entry(ConfigOrigins *origins, const char *table, const char *leaf,
                            const YamlNode *at, const YamlNode *value) {
    bool rule = strcmp(leaf, "optimizer") == 0;
    if (rule && value->kind == NODE_NULL) {
        drop_keys(origins, table_level(origins, table, at), KEY_RULE);
        return;
    }
    if (!rule || value->kind != NODE_MAP) {
        set_table_key(origins, table, rule ? "optimizer.name" : leaf, at, value);
        return;
    }
    for (int i = 0; i < value->count; i++) {
        set_table_key(origins, table, text_format("optimizer.%s", value->keys[i]->text),
                      value->keys[i], value->items[i]);
    }
}

// `null` takes back a table of an earlier file.
static void set_table(ConfigOrigins *origins, const char *table, const YamlNode *at,
                      const YamlNode *map) {
    settings_require_map(map, "a table");
    int earlier = names_find(&origins->tables, table);
    if (earlier >= 0 && node_spells_null(map)) {
        settings_drop_inner(origins, earlier);
        return;
    }
    table_level(origins, table, at);
    for (int i = 0; i < map->count; i++) {
        set_table_entry(origins, table, map->keys[i]->text, map->keys[i], map->items[i]);
    }
}

// `path` follows "embedding.tables.", and a table's name may hold dots of its own.
static void set_table_path(ConfigOrigins *origins, const char *path, const YamlNode *at,
                           const YamlNode *value) {
    const char *leaf = leaf_of(path);
    if (text_ends_with(text_format("%.*s", (int)(leaf - path), path), ".optimizer.")) {
        leaf -= strlen("optimizer.");
    }
    if (leaf == path || (value->kind == NODE_MAP && strcmp(leaf, "optimizer") != 0)) {
        set_table(origins, path, at, value);
        return;
    }
    set_table_entry(origins, text_format("%.*s", (int)(leaf - path - 1), path), leaf, at, value);
}

// An empty value drops the tables of earlier files.
static void set_tables(ConfigOrigins *origins, const YamlNode *map) {
    settings_require_map(map, TABLES);
    if (map->kind == NODE_NULL) {
        for (int i = origins->count - 1; i >= 0; i--) {
            if (origins->settings[i].level >= 0) {
                settings_remove(origins, &origins->settings[i]);
            }
        }
        origins->tables = (Names){0};
    }
    for (int i = 0; i < map->count; i++) {
        set_table(origins, map->keys[i]->text, map->keys[i], map->items[i]);
    }
}

// A map without entries takes the key back.
static void set_attention(ConfigOrigins *origins, const YamlNode *at, YamlNode map) {
    map.kind = map.kind == NODE_MAP && map.count == 0 ? NODE_NULL : map.kind;
    set_key(origins, find_key(ATTENTION, LEVEL_SECTION), LEVEL_SECTION, at, &map);
}

// Sets the query of one history, or with `null` takes it back. The others stay.
static void set_attention_entry(ConfigOrigins *origins, const char *history, const YamlNode *at,
                                const YamlNode *query) {
    Setting *earlier = settings_named(origins, ATTENTION);
    YamlNode old = earlier && earlier->value.kind == NODE_MAP ? earlier->value : (YamlNode){0};
    YamlNode map = {.kind = NODE_MAP,
                    .keys = NEW(YamlNode *, old.count + 1),
                    .items = NEW(YamlNode *, old.count + 1),
                    .file = at->file,
                    .line = at->line};
    for (int i = 0; i < old.count; i++) {
        if (strcmp(old.keys[i]->text, history) != 0) {
            map.keys[map.count] = old.keys[i];
            map.items[map.count++] = old.items[i];
        }
    }
    if (query->kind != NODE_NULL) {
        YamlNode key = {.kind = NODE_SCALAR,
                        .text = text_copy(history),
                        .file = at->file,
                        .label = ATTENTION,
                        .line = at->line};
        map.keys[map.count] = memory_copy(&key, sizeof key);
        map.items[map.count++] = memory_copy(query, sizeof *query);
    }
    if (earlier) {
        settings_remove(origins, earlier);
    }
    set_attention(origins, at, map);
}

// NOLINTNEXTLINE(misc-no-recursion): sections are two deep
static void set(ConfigOrigins *origins, const char *name, const YamlNode *at,
                const YamlNode *value) {
    if (text_any(text_equals, name, sections)) {
        settings_require_map(value, name);
        for (int i = 0; i < value->count; i++) {
            char *inner = text_format("%s.%s", name, value->keys[i]->text);
            set(origins, inner, value->keys[i], value->items[i]);
        }
    } else if (strcmp(name, "tasks") == 0 || text_starts_with(name, "tasks.")) {
        tasks_set(origins, name, at, value);
    } else if (strcmp(name, ATTENTION) == 0) {
        set_attention(origins, at, *value);
    } else if (text_starts_with(name, ATTENTION ".")) {
        set_attention_entry(origins, name + sizeof ATTENTION, at, value);
    } else if (strcmp(name, TABLES) == 0) {
        set_tables(origins, value);
    } else if (text_starts_with(name, TABLES ".")) {
        set_table_path(origins, name + sizeof TABLES, at, value);
    } else {
        bool inner = text_starts_with(name, EMBEDDING_RULE ".");
        int level = inner ? LEVEL_EMBEDDING_RULE : LEVEL_SECTION;
        const ConfigKey *key = find_key(inner ? name + sizeof EMBEDDING_RULE : name, level);
        if (!key) {
            fail_unknown(origins, name, level, at);
        }
        set_key(origins, key, level, at, value);
    }
}

static void add_layer(ConfigOrigins *origins, const YamlNode *map, bool may_extend) {
    settings_require_map(map, "a config");
    origins->layer++;
    for (int i = 0; i < map->count; i++) {
        if (strcmp(map->keys[i]->text, "extends") != 0) {
            set(origins, map->keys[i]->text, map->keys[i], map->items[i]);
        } else if (!may_extend) {
            node_fail(map->keys[i], "only a config file may have `extends`");
        }
    }
}

void settings_add_map(ConfigOrigins *origins, const YamlNode *map) {
    add_layer(origins, map, false);
}

// The file `path` if it is there, else the installed preset `name`.
static char *locate(const char *path, const char *name, const YamlNode *at) {
    if (file_exists(path) && !file_is_directory(path)) {
        return text_copy(path);
    }
    char *directory = file_installed("configs");
    char *preset =
        text_format("%s/%s%s", directory, name, text_ends_with(name, ".yaml") ? "" : ".yaml");
    if (!strchr(name, '/') && file_exists(preset)) {
        return preset;
    }
    Text cause = {0};
    bool absent = file_is_absent(path);
    text_add(&cause, "%s: %s", path,
             absent ? "no such file or preset" : "this is a directory, not a config");
    Names presets =
        file_exists(directory) && !strchr(name, '/') ? file_list(directory) : (Names){0};
    for (int i = 0; i < presets.count; i++) {
        const char *file = file_name_of(presets.items[i]);
        text_add(&cause, "%s%.*s", i ? ", " : "; the presets are ", (int)strcspn(file, "."), file);
    }
    if (at) {
        node_fail(at, "%s", cause.chars);
    }
    fail(EXIT_INPUT, "%s", cause.chars);
}

void settings_add_document(ConfigOrigins *origins, const YamlNode *map, const char *directory) {
    const YamlNode *chain[MAX_EXTENDS];
    int count = 0;
    while (map) {
        chain[count++] = map;
        if (map->kind == NODE_SCALAR) {
            node_fail(map, "this is not a config, which is a map of keys with a space after each "
                           "colon. For a data file, `dlrm inspect` proposes one");
        }
        settings_require_map(map, "a config");
        const YamlNode *extends = node_find(map, "extends");
        map = NULL;
        if (extends && count == MAX_EXTENDS) {
            node_fail(extends, "the files form a cycle, or a chain of more than %d", MAX_EXTENDS);
        }
        if (extends) {
            const char *base = node_text(extends);
            bool as_given = base[0] == '/' || strcmp(directory, ".") == 0;
            char *beside = as_given ? text_copy(base) : text_format("%s/%s", directory, base);
            char *path = locate(beside, base, extends);
            map = document_load(path);
            directory = file_directory_of(path);
        }
    }
    while (count > 0) {
        add_layer(origins, chain[--count], true);
    }
}

void settings_add_file(ConfigOrigins *origins, const char *name) {
    char *path = locate(name, name, NULL);
    settings_add_document(origins, document_load(path), file_directory_of(path));
}

// Paths and labels such as *.csv, - and >50K need no quotes beyond the shell's.
static bool is_literal(const char *name, const char *value) {
    bool of_task = text_starts_with(name, "tasks.") && strchr(name, '.') != strrchr(name, '.');
    const ConfigKey *key =
        of_task ? find_key(leaf_of(name), LEVEL_FIRST_TASK) : find_key(name, LEVEL_SECTION);
    bool separator =
        key && key->kind == KEY_BAG_SEPARATOR && (value[0] != '{' || !strchr(value, ':'));
    return key &&
           (key->kind == KEY_TEXT || key->kind == KEY_NAMES || key->kind == KEY_VALUES ||
            separator) &&
           !strchr("[\"'", value[0]);
}

void settings_add_overrides(ConfigOrigins *origins, const Names *overrides) {
    origins->layer++;
    for (int i = 0; overrides && i < overrides->count; i++) {
        const char *text = overrides->items[i], *equals = strchr(text, '=');
        if (!equals) {
            fail(EXIT_INPUT, "command line: expected KEY=VALUE, not '%s'", text);
        }
        char *name = text_format("%.*s", (int)(equals - text), text);
        const YamlNode *value = document_from_argument(text, is_literal(name, equals + 1));
        if (strcmp(name, "extends") == 0) {
            node_fail(value, "only a config file may have `extends`");
        }
        set(origins, name, value, value);
    }
}

ConfigOrigins *settings_create(const char *name) {
    ConfigOrigins *origins = NEW(ConfigOrigins, 1);
    *origins = (ConfigOrigins){.settings = NEW(Setting, 1), .name = text_copy(name)};
    return origins;
}
