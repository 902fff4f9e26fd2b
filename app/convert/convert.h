// The work of `dlrm convert`. Both are collective, and return the number of rows.
#pragma once

#include "app/config/config.h"

typedef struct ConvertRequest {
    const Comm *comm;
    const char *output;
    Names inputs;
    ImportSpec spec;
    // Only for one file:
    const RowRange *range; // or NULL for all rows
    bool shuffle;
    uint64_t seed;
} ConvertRequest;

// A file for each input. It drops from `inputs` what an earlier job made of the others.
int64_t convert_to_directory(ConvertRequest *request);

int64_t convert_to_file(const ConvertRequest *request);
