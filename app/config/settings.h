// What files and overrides have set, key by key, before it becomes a Config.
#pragma once

#include "app/config/keys.h"

// A key with KEY_RULE or KEY_TABLE has a value in its section, and others that inherit from it.
enum { LEVEL_SECTION = -1, LEVEL_EMBEDDING_RULE = -2 }; // else the number of a table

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
    Names tables;
    char *name; // of the config, or NULL
} ConfigOrigins;

ConfigOrigins *settings_create(const char *name);
void settings_add_file(ConfigOrigins *origins, const char *name); // or a preset
void settings_add_map(ConfigOrigins *origins, const YamlNode *map);
void settings_add_overrides(ConfigOrigins *origins, const Names *overrides);

Setting *settings_find(const ConfigOrigins *origins, const ConfigKey *key, int level);
Setting *settings_named(const ConfigOrigins *origins, const char *name); // of a section's key
void settings_remove(ConfigOrigins *origins, Setting *setting);

// Whether the key exists at the level, its dotted name there, and its field.
bool level_has(const ConfigKey *key, int level);
char *level_name(const ConfigOrigins *origins, const ConfigKey *key, int level);
void *level_field(const Config *config, const ConfigKey *key, int level);
