// What train.select_by makes of a model's metrics.
#pragma once

#include "app/config/config.h"

// Higher is better; NaN where nothing is defined.
double selection_score(const Config *config, Json *metrics);

// The AUC that train.target_auc is compared with, or NaN.
double selection_auc(const Config *config, Json *metrics);
