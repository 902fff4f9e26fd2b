// Warns of what an expert would notice in a run's data. It reads samples, so its cost is bounded,
// and it changes nothing. None of it is collective: rank 0 alone calls it.
#pragma once

#include "app/inputs/inputs.h"
#include "app/model/model.h"

// Rows that all have one label, for each task and split.
void advise_on_labels(const Config *config, const Splits *splits);

// Dense columns whose values the transform makes equal, or nearly so.
void advise_on_dense(const Config *config, Dataset *train, const Transform *transform);

// Tables whose modulus gives far fewer rows than it would to random ids.
void advise_on_moduli(const Config *config, Dataset *train, const Layout *layout);

static inline void advise_on_data(const Config *config, const Splits *splits,
                                  const Transform *transform, const Layout *layout) {
    if (!config_ranks_items(config)) {
        advise_on_labels(config, splits);
    }
    advise_on_dense(config, splits->train, transform);
    advise_on_moduli(config, splits->train, layout);
}
