// Each row's best classes, or best items. All of this is collective, as in scoring.h.
#pragma once

#include "app/model/items.h"
#include "app/model/scoring.h"
#include "app/ranking/best.h"

// What is recommended for a run of rows. A score is a class's probability, or an item's cosine.
typedef struct Recommended {
    int64_t first, rows; // the first counts through the data, from 0
    int k;
    const Ranked *best; // [rows][k], best first. With too few items, a list ends in empty places.
} Recommended;

// How many places of a row's list have an item.
static inline int recommended_count(const Recommended *run, int64_t row) {
    int count = run->k;
    while (count > 0 && isnan(run->best[row * run->k + count - 1].score)) {
        count--;
    }
    return count;
}

typedef struct Recommending {
    int k;                                                // from 1 to RANKING_MAX_K
    void (*visit)(void *context, const Recommended *run); // on rank 0, in the data's order
    bool (*should_stop)(void *context);                   // as in EvaluationSpec
    void *context;
} Recommending;

// For a model that model_check_ranking takes. Returns whether it came to the end of the data.
bool session_recommend(Session *session, Dataset *data, const Recommending *recommending);
