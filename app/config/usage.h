// Which keys count in a config. Each test includes the one before it.
#pragma once

#include "app/config/keys.h"

// The key is one of this model's. To give any other is an error.
bool config_model_has(const Config *config, const ConfigKey *key);

// And if it is about histories, the model has one.
bool config_model_reads(const Config *config, const ConfigKey *key);

// And neither do `tasks` take its place, nor is it only for optimizers that the config lacks.
bool config_uses(const Config *config, const ConfigKey *key);
