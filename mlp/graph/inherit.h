// Carries weights from a graph to one of the same model with other input columns. A weight stays
// where the origins of its row and column do. A row that stays reads an added column with weight
// zero, so it gives what it gave. If that column starts at zero itself, the weight keeps its first
// value instead, as zero times zero would never learn. Added rows keep theirs too.
#pragma once

#include "mlp/graph/graph.h"

typedef struct Inheritance {
    const Graph *graph, *old;
    const Tensor **sources; // for each tensor, the old one or NULL
    const Tensor *misfit;   // one of either graph whose difference no column explains; or NULL
} Inheritance;

Inheritance inheritance_make(const Graph *graph, const Graph *old);

// Fills in one of a tensor's arrays, which has its first values, from its source's. Of a sharded
// tensor both have the same rows, `rows` of them.
void inheritance_apply(const Inheritance *inheritance, int number, bool is_state, int64_t rows,
                       const float *old_values, float *values);

// A learned vector that is gone leaves its product with the weights behind, in their layer's bias.
typedef struct LostVector {
    const Tensor *vector, *weights; // of the old graph, or both NULL
} LostVector;

LostVector inheritance_lost_vector(const Inheritance *inheritance, int bias);
