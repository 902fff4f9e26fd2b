// What files and overrides have set, key by key, before it becomes a Config.
#pragma once

#include "app/config/levels.h"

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

bool settings_is_section(const char *name); // such as "data"

// The dotted name of a key at a level.
char *settings_key_name(const ConfigOrigins *origins, const ConfigKey *key, int level);

Setting *settings_find(const ConfigOrigins *origins, const ConfigKey *key, int level);
Setting *settings_named(const ConfigOrigins *origins, const char *name); // of a section's key
void settings_remove(ConfigOrigins *origins, Setting *setting);

// Sets the key that `leaf` names within the level, or refuses it. `at` is where it stands.
void settings_set(ConfigOrigins *origins, int level, const char *leaf, const YamlNode *at,
                  const YamlNode *value);
// Takes back a level's keys that have all of `flags`.
void settings_drop_keys(ConfigOrigins *origins, int level, unsigned flags);
// Takes back a table or a task. The later ones move up.
void settings_drop_level(ConfigOrigins *origins, int level);
void settings_require_map(const YamlNode *node, const char *name);
