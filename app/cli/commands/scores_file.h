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
    const char *columns; // of the outputs, as in the header
    int id_columns;      // the most that may stand before those in a file that it replaces
} ScoresFile;

// It refuses to replace the `inputs`, the model's own data, and any file that is not one of scores.
ScoresFile scores_file_open(const char *path, const Config *config, const Names *columns,
                            const Names *inputs);
// Once the data tells how many columns a row id has. A file with more is not replaced.
void scores_file_set_id_columns(ScoresFile *output, int count);
void scores_file_close(ScoresFile *output);
