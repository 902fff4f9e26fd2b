#include "app/advice/data.h"
#include "app/advice/sample.h"
#include "data/stats/distinct.h"
#include "runtime/base/log.h"

enum { SAMPLED_ROWS = 1 << 16, EXACT_SLOTS = 1 << 26 };

// A table's distinct ids in the sample, and the distinct rows that they get.
typedef struct Folding {
    const TableSpec *table;
    Distinct ids, rows;
} Folding;

static void fold(Folding *folding, const uint64_t *ids, int64_t count) {
    const TableSpec *table = folding->table;
    for (int64_t i = 0; i < count; i++) {
        if (!table->has_padding || ids[i] != table->padding_id) {
            distinct_add(&folding->ids, ids[i]);
            distinct_add(&folding->rows, ids[i] % table->modulus);
        }
    }
}

// `column` counts through the sparse columns and the bags.
static void fold_column(Folding *folding, const Rows *sample, const Schema *schema, int column) {
    int sparse = schema->sparse.count;
    for (int64_t row = 0; row < sample->count; row++) {
        if (column < sparse) {
            fold(folding, sample->sparse + row * sparse + column, 1);
        } else {
            const int32_t *offsets =
                sample->bag_offsets + row * schema->bags.count + column - sparse;
            fold(folding, sample->bag_ids + offsets[0], offsets[1] - offsets[0]);
        }
    }
}

// The rows that so many random ids fill, on average.
static double rows_by_chance(double ids, double modulus) {
    return modulus > 1 ? -modulus * expm1(ids * log1p(-1 / modulus)) : fmin(ids, 1);
}

static double deviation_by_chance(double ids, double modulus) {
    double load = ids / modulus, empty = exp(-load);
    return sqrt(fmax(modulus * empty * (-expm1(-load) - load * empty), 0));
}

// In a sample of a large table few ids meet at all, so the ratio of those to chance counts too.
static bool is_far_beyond_chance(double ids, double rows, double modulus) {
    double expected = rows_by_chance(ids, modulus), lost = expected - rows;
    return lost > 5 * deviation_by_chance(ids, modulus) + 1.5 &&
           (lost >= expected / 5 || (lost >= ids / 100 && lost >= 3 * (ids - expected)));
}

static void judge_table(const Config *config, const Layout *layout, int number, const Rows *sample,
                        const Dataset *train) {
    AUTO_SCOPE;
    const Schema *schema = dataset_schema(train);
    const TableSpec *table = &layout->tables[number];
    Folding folding = {table, {.most_slots = EXACT_SLOTS}, {.most_slots = EXACT_SLOTS}};
    Names columns = {0};
    for (int c = 0; c < schema->sparse.count + layout->embedding.bags; c++) {
        int after_buckets = c - schema->sparse.count + layout->embedding.singles;
        if (layout->column_table[c < schema->sparse.count ? c : after_buckets] == number) {
            fold_column(&folding, sample, schema, c);
            names_add(&columns, schema_id_column(schema, c));
        }
    }
    double ids = (double)distinct_count(&folding.ids), rows = (double)distinct_count(&folding.rows);
    if (is_far_beyond_chance(ids, rows, (double)table->modulus)) {
        char *own_key = text_format("embedding.tables.%s.modulus", table->name);
        log_warning("%.0f %sids of '%s' share %.0f row%s under the modulus %llu, where random ids "
                    "would get %.0f; set %s to another number, best a prime, or to 0",
                    ids, sample->count < dataset_rows(train) ? "sampled " : "",
                    names_join(&columns, "' and '"), rows, rows > 1 ? "s" : "",
                    (unsigned long long)table->modulus, rows_by_chance(ids, (double)table->modulus),
                    config_given(config, own_key) ? own_key : "embedding.modulus");
    }
}

void advise_on_moduli(const Config *config, Dataset *train, const Layout *layout) {
    AUTO_SCOPE;
    Rows sample = {0};
    for (int t = 0; t < layout->table_names.count; t++) {
        if (layout->tables[t].modulus > 0) {
            sample = sample.count > 0 ? sample : sample_take(train, SAMPLED_ROWS);
            judge_table(config, layout, t, &sample, train);
        }
    }
}
