#pragma once

#include "app/config/config.h"

// How the config says to read files. The result points into both arguments. `model` may be NULL.
ImportSpec import_spec_of(const Config *config, const Schema *model, LabelUse label_use);
