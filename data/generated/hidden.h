// The distribution of generated rows, and the model that labels them.
//
// Ids follow Zipf's law, and dense values are log-normal counts. The log-odds of a click add up
// the log-transformed dense values, effects of ids, and products of factors of the ids of pairs of
// columns. No linear model can learn those products. With a tail, every id has an effect and a
// factor, which its hash gives. Without one, only the head's ids do, which tables list.
#pragma once

#include "data/rows/criteo.h"

enum {
    TILE = 64,      // rows that are made at once, a column at a time
    HEAD_IDS = 128, // without a tail, ids from here on have no effect
    HEAD_PAIRS = 4,
    TAIL_PAIRS = CRITEO_IDS / 2,
};

typedef struct DataProfile {
    const int32_t *table_rows;
    bool multi_hot, tail;
    float bias, scale; // of the log-odds: they set the click rate and the best AUC
} DataProfile;

typedef struct IdColumn {
    int32_t last_octave, last_octave_ids;
    float octaves; // counting the last by the share of it that is there
    float effects[HEAD_IDS + 1], factors[HEAD_IDS + 1]; // without a tail
    uint32_t salt;                                      // with one: of its ids' hashes,
    float effect_scale;                                 // and of their effects
} IdColumn;

typedef struct DenseColumn {
    float centre, spread; // of the value's logarithm to base 2
    uint32_t missing;     // out of 2^32
    float weight;
} DenseColumn;

typedef struct HiddenModel {
    IdColumn ids[CRITEO_IDS];
    DenseColumn dense[CRITEO_DENSE];
    int by_size[CRITEO_IDS]; // the columns, from the smallest table on
    bool tail;
    float bias, pair_scale; // the latter with a tail
} HiddenModel;

typedef struct RowTile {
    int32_t ids[CRITEO_IDS][TILE];
    float dense[CRITEO_DENSE][TILE];
    float logits[TILE], labels[TILE];
} RowTile;

void hidden_init(HiddenModel *hidden, const DataProfile *profile);

// Makes the rows from `first` on. Every processor gives the same bits.
void hidden_draw(const HiddenModel *hidden, uint64_t seed, int64_t first, RowTile *tile);
