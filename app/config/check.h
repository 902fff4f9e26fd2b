#pragma once

#include "app/config/config.h"

// Refuses keys that contradict each other.
void config_check(const Config *config);
