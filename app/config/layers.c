#include "app/config/layers.h"

#include "app/config/tables.h"
#include "app/config/tasks.h"
#include "runtime/base/files.h"

#define ATTENTION "model.attention"
enum { MAX_EXTENDS = 16 };

// A map without entries takes the key back.
static void set_attention(ConfigOrigins *origins, const YamlNode *at, YamlNode map) {
    map.kind = map.kind == NODE_MAP && map.count == 0 ? NODE_NULL : map.kind;
    settings_set(origins, LEVEL_SECTION, ATTENTION, at, &map);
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
    if (settings_is_section(name)) {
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
    } else if (strcmp(name, TABLES) == 0 || text_starts_with(name, TABLES ".")) {
        table_keys_set(origins, name, at, value);
    } else {
        bool inner = text_starts_with(name, EMBEDDING_OPTIMIZER ".");
        int level = inner ? LEVEL_EMBEDDING_OPTIMIZER : LEVEL_SECTION;
        settings_set(origins, level, inner ? name + sizeof EMBEDDING_OPTIMIZER : name, at, value);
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
    const ConfigKey *key = of_task ? level_find_key(key_leaf(name), LEVEL_FIRST_TASK)
                                   : level_find_key(name, LEVEL_SECTION);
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
