#include "app/config/tables.h"

enum { MAX_TABLES = 2048, MAX_TABLE_NAME = 256 };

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

static void set_table_key(ConfigOrigins *origins, const char *table, const char *leaf,
                          const YamlNode *at, const YamlNode *value) {
    settings_set(origins, table_level(origins, table, at), leaf, at, value);
}

// A table's optimizer is a map, or just the rule's name.
static void set_table_entry(ConfigOrigins *origins, const char *table, const char *leaf,
                            const YamlNode *at, const YamlNode *value) {
    bool rule = strcmp(leaf, "optimizer") == 0;
    if (rule && value->kind == NODE_NULL) {
        settings_drop_keys(origins, table_level(origins, table, at), KEY_OPTIMIZER);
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
        settings_drop_level(origins, earlier);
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
    const char *leaf = key_leaf(path);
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

void table_keys_set(ConfigOrigins *origins, const char *name, const YamlNode *at,
                    const YamlNode *value) {
    if (text_equals(name, TABLES)) {
        set_tables(origins, value);
    } else {
        set_table_path(origins, name + sizeof TABLES, at, value);
    }
}
