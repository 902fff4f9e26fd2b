// Tables whose rows are alike share an engine, since a fixed pitch is what makes its kernels fast.
#pragma once

#include "embedding/ops/spec.h"

// The model as one engine sees it: `spec` has only its columns, in their order. It still lists all
// the tables, whose numbers seed hashes and rounding.
typedef struct EngineSpec {
    EmbeddingSpec spec;
    const RowSpec *row;
    // The numbers in the model of its singles, its pooled bags, and then its lists' columns.
    // spec.column_table has the same order.
    const int *columns;
    const int *lists; // [spec.list_count]: their numbers in the model
    int tokens;       // the sum of their capacities
    int model_singles, model_bags;
    bool averages; // some bag is pooled by its mean
} EngineSpec;

// Of EngineSpec.columns.
static inline int engine_spec_columns(const EngineSpec *own) {
    return own->spec.singles + own->spec.bags + own->spec.list_count;
}

// It belongs to the current scope.
EngineSpec engine_spec(const EmbeddingSpec *model, int engine);
