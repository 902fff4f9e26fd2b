// What a config predicts: the section `tasks`, or without it the one task of `data` and `model`.
#pragma once

#include "app/config/settings.h"

// Takes in the setting `name`, which is "tasks" or lies below it. `at` is where the key stands.
void tasks_set(ConfigOrigins *origins, const char *name, const YamlNode *at, const YamlNode *value);

// Drops the keys of earlier files whose place `tasks` takes, and refuses those of later ones.
void tasks_replace_keys(Config *config);

// Gives the config its tasks, once the sections are read. Their own keys are read after that.
void tasks_create(Config *config);

// Refuses tasks whose keys contradict each other, or the rest of the config.
void tasks_check(const Config *config);
