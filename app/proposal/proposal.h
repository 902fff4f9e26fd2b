// Writes a config to start from, which `train` accepts as it is. Of an unknown table, it guesses
// what the columns are.
#pragma once

#include "app/config/config.h"
#include "app/proposal/guess.h"

typedef struct Proposal {
    ColumnGuess *columns;
    double click_rate; // NaN without a label of two classes
    Names doubts;      // what the user should check
    Text config;       // YAML
} Proposal;

// `paths` are the files as the user named them, and `given` has the keys that they were read with,
// which the proposal repeats. The current scope owns the result.
Proposal proposal_make(const DataStats *stats, const Names *paths, const Config *given,
                       const ImportSpec *spec);
