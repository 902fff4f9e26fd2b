// Guesses what the columns of an unknown table are, and writes a config to start from.
#pragma once

#include "data/stats/column_stats.h"

typedef struct Proposal {
    Role *roles;       // of each column; ROLE_NONE if it is left out
    double click_rate; // NaN without a label of two values
    Text config;       // YAML
} Proposal;

// `paths` are the files as the user named them. The current scope owns the result.
Proposal proposal_make(const DataStats *stats, const Names *paths, const ImportSpec *spec);
