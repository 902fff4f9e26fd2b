// What files and overrides have set, key by key, before it becomes a Config.
#pragma once

#include "app/config/keys.h"

// A key with KEY_RULE or KEY_TABLE has a value in its section, and others that inherit from it.
// A level from 0 up is the number of a table, and the tasks count down from LEVEL_FIRST_TASK.
enum { LEVEL_SECTION = -1, LEVEL_EMBEDDING_RULE = -2, LEVEL_FIRST_TASK = -3 };

static inline bool level_is_task(int level) {
    return level <= LEVEL_FIRST_TASK;
}

typedef struct Setting {
    const ConfigKey *key;
    int level;
    char *name;     // dotted
    YamlNode value; // a shallow copy, labelled with `name`
    int layer;      // later files and the overrides have higher ones
} Setting;

typedef struct ConfigOrigins {
    Setting *settings;
    int count, layer;
    Names tables, tasks;
    int tasks_layer; // in which the first task was named
    char *name;      // of the config, or NULL
} ConfigOrigins;

ConfigOrigins *settings_create(const char *name);
void settings_add_file(ConfigOrigins *origins, const char *name); // or a preset
// What it `extends` is found from `directory`.
void settings_add_document(ConfigOrigins *origins, const YamlNode *map, const char *directory);
void settings_add_map(ConfigOrigins *origins, const YamlNode *map);
void settings_add_overrides(ConfigOrigins *origins, const Names *overrides);

Setting *settings_find(const ConfigOrigins *origins, const ConfigKey *key, int level);
Setting *settings_named(const ConfigOrigins *origins, const char *name); // of a section's key
void settings_remove(ConfigOrigins *origins, Setting *setting);

// Sets the key `leaf` of a table or a task.
void settings_set_inner(ConfigOrigins *origins, int level, const char *leaf, const YamlNode *at,
                        const YamlNode *value);
// Takes back a table or a task. The later ones move up.
void settings_drop_inner(ConfigOrigins *origins, int level);
void settings_require_map(const YamlNode *node, const char *name);

// Whether the key exists at the level, its name within the level, its dotted name, and its field.
bool level_has(const ConfigKey *key, int level);
const char *level_leaf(const ConfigKey *key, int level);
char *level_name(const ConfigOrigins *origins, const ConfigKey *key, int level);
void *level_field(const Config *config, const ConfigKey *key, int level);
