#include "data/generated/hidden.h"

#include "runtime/base/random.h"
#include "runtime/base/vector.h"

// Shares of the variance of the log-odds. The ids' effects have the rest.
static const double HEAD_DENSE_SHARE = 0.38, TAIL_DENSE_SHARE = 0.25, PAIRS_SHARE = 0.25;
static const double SMALL_TABLES_SHARE = 0.33, LARGE_TABLES_SHARE = 0.04;
static const double TAIL_MEAN_SQUARE = 7.0 / 3; // of a tail_value
enum { SMALL_TABLE_ROWS = 320, LARGE_TABLE_HEAD = 15, PILOT_TILES = 256 };

typedef struct DrawKeys {
    uint32_t low[TILE], high[TILE];
} DrawKeys;

// Draw number `draw` of a row. It needs only 32-bit products, which all vector units have.
PORTABLE uint32_t draw_bits(const DrawKeys *keys, int row, uint32_t draw) {
    uint32_t x = keys->low[row] + keys->high[row] * (2 * draw + 1);
    x = (x ^ x >> 16) * 0x21f0aaadU;
    x = (x ^ x >> 15 ^ keys->high[row]) * 0x735a2d97U;
    return x ^ x >> 15;
}

PORTABLE float unit_interval(uint32_t bits) {
    return (float)(int32_t)(bits >> 8 | 1U) * 0x1p-24F;
}

// All octaves of ids are equally likely, and so are the ids within one.
PORTABLE void draw_ids(const IdColumn *column, const DrawKeys *keys, uint32_t draw, int32_t *ids) {
#pragma omp simd
    for (int r = 0; r < TILE; r++) {
        int32_t octave = (int32_t)(unit_interval(draw_bits(keys, r, draw)) * column->octaves);
        octave = MIN(octave, column->last_octave);
        uint32_t size =
            octave == column->last_octave ? (uint32_t)column->last_octave_ids : 1U << octave;
        uint32_t within = (uint32_t)((uint64_t)draw_bits(keys, r, draw + 1) * size >> 32);
        ids[r] = (int32_t)((1U << octave) - 1 + within);
    }
}

PORTABLE int pair_count(const HiddenModel *hidden) {
    return hidden->tail ? TAIL_PAIRS : HEAD_PAIRS;
}

// Without a tail the smallest table goes with the eighth smallest, the second with the seventh, and
// so on. With one, the smallest goes with the largest.
PORTABLE int partner_of(const HiddenModel *hidden, int pair) {
    return hidden->by_size[2 * pair_count(hidden) - 1 - pair];
}

PORTABLE void add_head_effects(const IdColumn *column, const int32_t *ids, float *logits) {
    for (int r = 0; r < TILE; r++) {
        logits[r] += column->effects[MIN(ids[r], HEAD_IDS)];
    }
}

PORTABLE void add_head_pair(const HiddenModel *hidden, int pair, const RowTile *tile,
                            float *logits) {
    int a = hidden->by_size[pair], b = partner_of(hidden, pair);
    const float *first = hidden->ids[a].factors, *second = hidden->ids[b].factors;
    for (int r = 0; r < TILE; r++) {
        logits[r] += first[MIN(tile->ids[a][r], HEAD_IDS)] * second[MIN(tile->ids[b][r], HEAD_IDS)];
    }
}

PORTABLE uint32_t id_bits(uint32_t salt, int32_t id) {
    uint32_t x = ((uint32_t)id + salt) * 0x21f0aaadU;
    x = (x ^ x >> 15) * 0x735a2d97U;
    return x ^ x >> 15;
}

// Of either sign and a size from 1 to 2, by the upper 16 bits.
PORTABLE float tail_value(uint32_t bits) {
    return float_from_bits((bits & 0x807f0000U) | 0x3f800000U);
}

// The effects of a pair's ids, and the product of their factors.
VECTORISED static void add_tail_pair(const HiddenModel *hidden, int pair, const RowTile *tile,
                                     float *restrict logits) {
    int a = hidden->by_size[pair], b = partner_of(hidden, pair);
    const IdColumn *first = &hidden->ids[a], *second = &hidden->ids[b];
#pragma omp simd
    for (int r = 0; r < TILE; r++) {
        uint32_t x = id_bits(first->salt, tile->ids[a][r]),
                 y = id_bits(second->salt, tile->ids[b][r]);
        logits[r] += first->effect_scale * tail_value(x) + second->effect_scale * tail_value(y) +
                     hidden->pair_scale * tail_value(x << 16) * tail_value(y << 16);
    }
}

// The sum of four bytes is near enough to normal, and a float's bits are near enough to its
// logarithm.
PORTABLE void draw_dense(const DenseColumn *column, const DrawKeys *keys, uint32_t draw,
                         float *values, float *logits) {
#pragma omp simd
    for (int r = 0; r < TILE; r++) {
        uint32_t bits = draw_bits(keys, r, draw);
        uint32_t halves = (bits & 0xff00ffU) + (bits >> 8 & 0xff00ffU);
        float normal = (float)((int32_t)((halves & 0xffffU) + (halves >> 16)) - 510) / 147.8F;
        float exponent = column->centre + column->spread * normal;
        int32_t count =
            (int32_t)float_from_bits((uint32_t)(int32_t)((exponent + 127.0F) * 0x1p23F));
        // Masks in place of branches let this vectorise.
        uint32_t missing = 0 - (uint32_t)(draw_bits(keys, r, draw + 1) < column->missing);
        float present = (float)(int32_t)((uint32_t)count & ~missing), shifted = present + 1.0F;
        values[r] = float_from_bits(float_bits(present) | (float_bits(NAN) & missing));
        logits[r] += column->weight * ((float)(int32_t)float_bits(shifted) * 0x1p-23F - 127.0F);
    }
}

VECTORISED static void draw_tile(const HiddenModel *hidden, uint64_t seed, int64_t first,
                                 RowTile *tile) {
    DrawKeys keys;
    float logits[TILE];
    for (int r = 0; r < TILE; r++) {
        uint64_t key = hash_pair(seed, (uint64_t)(first + r));
        keys.low[r] = (uint32_t)key;
        keys.high[r] = (uint32_t)(key >> 32);
        logits[r] = hidden->bias;
    }
    uint32_t draw = 0;
    for (int c = 0; c < CRITEO_IDS; c++, draw += 2) {
        draw_ids(&hidden->ids[c], &keys, draw, tile->ids[c]);
        if (!hidden->tail) {
            add_head_effects(&hidden->ids[c], tile->ids[c], logits);
        }
    }
    for (int c = 0; c < CRITEO_DENSE; c++, draw += 2) {
        draw_dense(&hidden->dense[c], &keys, draw, tile->dense[c], logits);
    }
    for (int pair = 0; pair < pair_count(hidden); pair++) {
        if (hidden->tail) {
            add_tail_pair(hidden, pair, tile, logits);
        } else {
            add_head_pair(hidden, pair, tile, logits);
        }
    }
    for (int r = 0; r < TILE; r++) {
        float u = unit_interval(draw_bits(&keys, r, draw));
        tile->logits[r] = logits[r];
        tile->labels[r] = random_log(u / (1.0F - u)) < logits[r] ? 1.0F : 0.0F;
    }
}

void hidden_draw(const HiddenModel *hidden, uint64_t seed, int64_t first, RowTile *tile) {
    draw_tile(hidden, seed, first, tile);
}

static float uniform_at(const char *use, int column, int index) {
    return random_uniform((uint32_t)hash_pair(random_seed_for(column, use), index));
}

static double id_probability(const IdColumn *column, int id) {
    return 1.0 / column->octaves / (double)(1 << (31 - __builtin_clz((unsigned)id + 1)));
}

// Random values for the first `count` ids, with mean 0 and the given variance over the rows.
static void fill_head(float *values, const IdColumn *column, int count, const char *use, int number,
                      double variance) {
    double mass = 0, mean = 0, squares = 0;
    for (int id = 0; id < count; id++) {
        float size = 0.5F + uniform_at(use, number, id);
        values[id] = (uniform_at(use, number, -1 - id / 2) < 0.5F) == id % 2 ? size : -size;
        mass += id_probability(column, id);
        mean += id_probability(column, id) * values[id];
    }
    for (int id = 0; id < count; id++) {
        values[id] -= (float)(mean / mass);
        squares += id_probability(column, id) * values[id] * values[id];
    }
    for (int id = 0; id < count; id++) {
        values[id] *= (float)sqrt(variance / squares);
    }
}

static void init_ids(HiddenModel *hidden, const DataProfile *profile) {
    for (int c = 0; c < CRITEO_IDS; c++) {
        IdColumn *column = &hidden->ids[c];
        int32_t rows = profile->table_rows[c];
        column->last_octave = 31 - __builtin_clz((unsigned)rows);
        column->last_octave_ids = rows + 1 - (1 << column->last_octave);
        column->octaves = (float)column->last_octave +
                          (float)column->last_octave_ids / (float)(1 << column->last_octave);
        int place = 0;
        for (int other = 0; other < CRITEO_IDS; other++) {
            place += profile->table_rows[other] < rows ||
                     (profile->table_rows[other] == rows && other < c);
        }
        hidden->by_size[place] = c;
    }
}

static void init_head(HiddenModel *hidden, const DataProfile *profile, double variance) {
    int small_tables = 0;
    for (int c = 0; c < CRITEO_IDS; c++) {
        small_tables += profile->table_rows[c] <= SMALL_TABLE_ROWS;
    }
    for (int place = 0; place < CRITEO_IDS; place++) {
        int c = hidden->by_size[place], head = MIN(profile->table_rows[c], HEAD_IDS);
        IdColumn *column = &hidden->ids[c];
        bool small = place < small_tables;
        fill_head(column->effects, column, small ? head : LARGE_TABLE_HEAD, "effect", c,
                  variance * (small ? SMALL_TABLES_SHARE / small_tables
                                    : LARGE_TABLES_SHARE / (CRITEO_IDS - small_tables)));
        if (place < 2 * HEAD_PAIRS) {
            fill_head(column->factors, column, head, "factor", c,
                      sqrt(variance * PAIRS_SHARE / HEAD_PAIRS));
        }
    }
}

// Each octave of each table has the same share of the effects, so most of it lies in rare ids.
static void init_tail(HiddenModel *hidden, double variance) {
    double octaves = 0;
    for (int c = 0; c < CRITEO_IDS; c++) {
        octaves += hidden->ids[c].octaves;
    }
    for (int c = 0; c < CRITEO_IDS; c++) {
        IdColumn *column = &hidden->ids[c];
        double share = (1 - TAIL_DENSE_SHARE - PAIRS_SHARE) * column->octaves / octaves;
        column->salt = (uint32_t)random_seed_for(c, "tail");
        column->effect_scale = (float)sqrt(variance * share / TAIL_MEAN_SQUARE);
    }
    hidden->pair_scale = (float)(sqrt(variance * PAIRS_SHARE / TAIL_PAIRS) / TAIL_MEAN_SQUARE);
}

// The mean and variance of a dense column's term at weight 1, from a sample.
static void measure_dense(const DenseColumn *column, double *mean, double *variance) {
    double sum = 0, squares = 0;
    for (int t = 0; t < PILOT_TILES; t++) {
        DrawKeys keys;
        float values[TILE], terms[TILE] = {0};
        for (int r = 0; r < TILE; r++) {
            keys.low[r] = (uint32_t)hash_pair(t, r);
            keys.high[r] = (uint32_t)(hash_pair(t, r) >> 32);
        }
        draw_dense(column, &keys, 0, values, terms);
        for (int r = 0; r < TILE; r++) {
            sum += terms[r];
            squares += (double)terms[r] * terms[r];
        }
    }
    *mean = sum / (PILOT_TILES * TILE);
    *variance = squares / (PILOT_TILES * TILE) - *mean * *mean;
}

static void init_dense(HiddenModel *hidden, double variance) {
    double share = hidden->tail ? TAIL_DENSE_SHARE : HEAD_DENSE_SHARE;
    for (int c = 0; c < CRITEO_DENSE; c++) {
        DenseColumn *column = &hidden->dense[c];
        column->centre = 0.5F + 4.0F * uniform_at("centre", c, 0);
        column->spread = 1.5F + 1.5F * uniform_at("spread", c, 0);
        column->missing = c % 3 == 1 ? 0 : (uint32_t)(0.4F * uniform_at("missing", c, 0) * 0x1p32F);
        column->weight = 1;
        double mean, spread;
        measure_dense(column, &mean, &spread);
        column->weight =
            (float)sqrt(variance * share / CRITEO_DENSE / spread) * (c % 2 ? -1.0F : 1.0F);
        hidden->bias -= (float)(column->weight * mean);
    }
}

void hidden_init(HiddenModel *hidden, const DataProfile *profile) {
    double variance = (double)profile->scale * profile->scale;
    *hidden = (HiddenModel){.tail = profile->tail, .bias = profile->bias};
    init_ids(hidden, profile);
    if (profile->tail) {
        init_tail(hidden, variance);
    } else {
        init_head(hidden, profile, variance);
    }
    init_dense(hidden, variance);
}
