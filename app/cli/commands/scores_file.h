// The file that `predict` writes, on rank 0.
#pragma once

#include "app/config/config.h"
#include "runtime/base/partial.h"

#include <stdio.h>

#define SCORE_FORMAT "%.9g"

typedef struct ScoresFile {
    const char *path;
    Partial partial; // without a path for a pipe or a device, which is written as it is
    FILE *file;
} ScoresFile;

// The columns of a model's outputs.
Names scores_file_columns(const Config *config);

// It refuses to replace the `inputs`, the model's own data, and any file that is not one of scores.
ScoresFile scores_file_open(const char *path, const Config *config, const Names *inputs);
void scores_file_close(ScoresFile *output);
