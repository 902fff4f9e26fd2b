#pragma once

#include "app/config/keys.h"

// Refuses keys that contradict each other.
void config_check(const Config *config);

// Whether the model uses the key; and whether it does and, for an optimizer's, some rule does.
bool config_model_uses(const Config *config, const ConfigKey *key);
bool config_uses(const Config *config, const ConfigKey *key);

// Whether the key is about histories, and the model reads none.
bool config_lacks_history_for(const Config *config, const ConfigKey *key);
