#pragma once

#include "app/config/keys.h"

// Refuses keys that contradict each other.
void config_check(const Config *config);

// Whether the dense weights' rule or the tables' uses the key.
bool config_uses(const Config *config, const ConfigKey *key);
