// The section embedding.tables.
#pragma once

#include "app/config/settings.h"

// Takes in the setting `name`, which is that section or lies below it. `at` is where the key
// stands.
void table_keys_set(ConfigOrigins *origins, const char *name, const YamlNode *at,
                    const YamlNode *value);
