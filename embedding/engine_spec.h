// Tables whose rows are alike share an engine, since a fixed pitch is what makes its kernels fast.
#pragma once

#include "embedding/ops/spec.h"

// The model as one engine sees it: `spec` has only its columns, in their order. It still lists all
// the tables, whose numbers seed hashes and rounding.
typedef struct EngineSpec {
    EmbeddingSpec spec;
    const RowSpec *row;
    const int *columns; // [spec.singles + spec.bags]: their numbers in the model
    int model_singles, model_bags;
    bool averages; // some bag is pooled by its mean
} EngineSpec;

// It belongs to the current scope.
EngineSpec engine_spec(const EmbeddingSpec *model, int engine);
