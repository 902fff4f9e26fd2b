#include "data/generated/generator.h"

#include "data/generated/hidden.h"
#include "runtime/base/random.h"
#include "runtime/base/vector.h"

#include <stdlib.h>

static const char PREFIX[] = "generated:";

const char *const generator_profiles[] = {"criteo-kaggle",        "criteo-terabyte",
                                          "criteo-multihot",      "criteo-kaggle-tail",
                                          "criteo-terabyte-tail", NULL};

static const int32_t KAGGLE[] = {1460,  583,  10131227, 2202608, 305, 24,     12517,   633,   3,
                                 93145, 5683, 8351593,  3194,    27,  14992,  5461306, 10,    5652,
                                 2173,  4,    7046547,  18,      15,  286181, 105,     142572};
static const int32_t TERABYTE[] = {CRITEO_TERABYTE_ROWS};
static const int32_t MULTIHOT[] = {40000000, 39043,  17289,    7420,    20263,  3,        7120,
                                   1543,     63,     40000000, 2953546, 403346, 10,       2208,
                                   11938,    155,    4,        976,     14,     40000000, 40000000,
                                   40000000, 585935, 12972,    108,     36};

static const DataProfile profiles[] = {
    {.table_rows = KAGGLE, .bias = -1.46F, .scale = 1.50F},
    {.table_rows = TERABYTE, .bias = -4.24F, .scale = 1.32F},
    {.table_rows = MULTIHOT, .multi_hot = true, .bias = -4.24F, .scale = 1.32F},
    {.table_rows = KAGGLE, .tail = true, .bias = -1.77F, .scale = 1.50F},
    {.table_rows = TERABYTE, .tail = true, .bias = -4.58F, .scale = 1.34F},
};

typedef struct Generator {
    Source base;
    const DataProfile *profile;
    uint64_t seed;
    HiddenModel hidden;
} Generator;

// A bag is the drawn id and companions that are fixed for it.
VECTORISED static void fill_bags(const DataProfile *profile, const RowTile *tile, int row,
                                 uint64_t *ids, int32_t *offsets) {
    for (int c = 0; c < CRITEO_IDS; c++) {
        uint64_t *bag = ids + offsets[c], id = (uint64_t)tile->ids[c][row];
        uint32_t key = (uint32_t)hash_pair(c, id), size = (uint32_t)profile->table_rows[c];
        int length = criteo_bag_lengths[c];
        bag[0] = id;
        for (int i = 1; i < length; i++) {
            uint32_t x = key + (uint32_t)i * 0x9e3779b9U;
            x = (x ^ x >> 16) * 0x21f0aaadU;
            bag[i] = (uint64_t)((x ^ x >> 15) * 0x735a2d97U) * size >> 32;
        }
        offsets[c + 1] = offsets[c] + length;
    }
}

static void copy_row(const Generator *generator, const RowTile *tile, int from, Rows *rows,
                     int64_t to) {
    rows->labels[to] = tile->labels[from];
    for (int c = 0; c < CRITEO_DENSE; c++) {
        rows->dense[to * CRITEO_DENSE + c] = tile->dense[c][from];
    }
    if (generator->profile->multi_hot) {
        fill_bags(generator->profile, tile, from, rows->bag_ids,
                  rows->bag_offsets + to * CRITEO_IDS);
        return;
    }
    for (int c = 0; c < CRITEO_IDS; c++) {
        rows->sparse[to * CRITEO_IDS + c] = (uint64_t)tile->ids[c][from];
    }
}

void generator_read(const Source *source, int64_t first, int64_t count, Rows *rows, float *logits) {
    const Generator *generator = (const Generator *)source;
    rows_reserve(rows, &source->schema, count,
                 generator->profile->multi_hot ? count * CRITEO_BAG_IDS : 0);
    rows->count = count;
    for (int64_t done = 0; done < count; done += TILE) {
        RowTile tile;
        int take = (int)MIN(TILE, count - done);
        hidden_draw(&generator->hidden, generator->seed, first + done, &tile);
        for (int r = 0; r < take; r++) {
            copy_row(generator, &tile, r, rows, done + r);
        }
        if (logits) {
            memcpy(logits + done, tile.logits, take * sizeof(float));
        }
    }
}

static void read_rows(Source *source, int64_t first, int64_t count, Rows *rows) {
    generator_read(source, first, count, rows, NULL);
}

bool generator_is_named(const char *path) {
    return text_starts_with(path, PREFIX);
}

__attribute__((noreturn)) static void refuse(const char *path) {
    Names names = names_of(generator_profiles);
    fail(EXIT_INPUT,
         "%s: generated data is named generated:PROFILE,rows=N or generated:PROFILE,rows=N,seed=S, "
         "with 1 to 10^13 rows and a PROFILE among %s",
         path, names_join(&names, ", "));
}

// Reads ",KEY=NUMBER" at *text, if it is there.
static bool take_number(const char **text, const char *key, uint64_t *value) {
    const char *digits = *text + (text_starts_with(*text, key) ? strlen(key) : 0);
    size_t length = strspn(digits, "0123456789");
    if (digits == *text || length == 0 || length > 19) {
        return false;
    }
    *value = strtoull(digits, NULL, 10);
    *text = digits + length;
    return true;
}

Source *generator_open(const char *path) {
    const char *text = path + strlen(PREFIX);
    size_t length = strcspn(text, ",");
    int kind = 0;
    while (generator_profiles[kind] && (strlen(generator_profiles[kind]) != length ||
                                        !text_starts_with(text, generator_profiles[kind]))) {
        kind++;
    }
    if (!generator_profiles[kind]) {
        refuse(path);
    }
    text += length;
    uint64_t rows = 0, seed = 0;
    while (take_number(&text, ",rows=", &rows) || take_number(&text, ",seed=", &seed)) {
    }
    if (*text || rows == 0 || rows > 10000000000000) {
        refuse(path);
    }
    Scope *scope = scope_open();
    Generator *generator = NEW(Generator, 1);
    generator->profile = &profiles[kind];
    generator->seed = random_seed_for(seed, "generated rows");
    hidden_init(&generator->hidden, generator->profile);
    bool multi_hot = generator->profile->multi_hot;
    generator->base = (Source){.scope = scope,
                               .name = text_copy(path),
                               .schema = criteo_schema(multi_hot),
                               .rows = (int64_t)rows,
                               .bag_ids = multi_hot ? (int64_t)rows * CRITEO_BAG_IDS : 0,
                               .read = read_rows};
    scope_close(scope);
    return &generator->base;
}
