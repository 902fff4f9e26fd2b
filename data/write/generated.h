// Makes all rows of generated data, and works out how well they can be predicted.
#pragma once

#include "data/generated/generator.h"

typedef struct GeneratedFile {
    int64_t clicks;
    double best_auc; // of the hidden model's own probabilities; NaN if a class is absent
} GeneratedFile;

GeneratedFile generator_write(const Source *generator, const char *path); // to a data file
GeneratedFile generator_score(const Source *generator);                   // and keeps no rows
