// Adds a config's layers to its settings: the files that it extends, its own, and the overrides.
#pragma once

#include "app/config/settings.h"

void settings_add_file(ConfigOrigins *origins, const char *name); // or a preset
// What it `extends` is found from `directory`.
void settings_add_document(ConfigOrigins *origins, const YamlNode *map, const char *directory);
void settings_add_map(ConfigOrigins *origins, const YamlNode *map);
void settings_add_overrides(ConfigOrigins *origins, const Names *overrides);
