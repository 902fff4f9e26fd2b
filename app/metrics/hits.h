// The metrics of a ranking: how often a row's target is among its k best items, and how high.
#pragma once

#include "runtime/base/json.h"
#include "runtime/base/units.h"

// Nothing but integers, so the order of the rows does not count.
typedef struct Hits {
    int64_t rows, not_numbers;
    int64_t at[]; // [k]: the rows whose target has that place, from 0
} Hits;

static inline size_t hits_bytes(int k) {
    return sizeof(Hits) + (size_t)k * sizeof(int64_t);
}

// The metrics' names, "hr@K" and "ndcg@K", and their titles.
typedef struct HitNames {
    ShortString rate, gain, rate_title, gain_title;
} HitNames;

HitNames hit_names(int k);

// The K that one task's metrics have, or 0.
int hits_k_of(const Json *metrics);

Json *hits_json(const Hits *hits, int k);
