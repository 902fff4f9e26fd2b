#include "app/advice/data.h"
#include "app/advice/sample.h"
#include "runtime/base/log.h"

#include <stdlib.h>

enum { SAMPLED_ROWS = 1 << 13, LEAST_VALUES = 10, MOST_NAMED = 12 };

// A network's inputs are of the order of 1, and it makes nothing of a difference below this.
static const double LEAST_SPREAD = 1e-3;

typedef struct DenseValue {
    float raw;
    float ruled, input; // after the rule, and after the whole transform
    uint64_t bucket;
} DenseValue;

// Columns with the same fault share a warning, which has the figures of the first.
typedef struct FlatColumns {
    Names names;
    char *example;
} FlatColumns;

static Rows transformed(const Transform *transform, const Rows *sample, const Schema *raw) {
    Schema schema = transform_schema(transform, raw);
    Rows result = {0};
    transform_append(transform, &result, &schema, sample, raw);
    return result;
}

static int compare_raw(const void *a, const void *b) {
    float x = ((const DenseValue *)a)->raw, y = ((const DenseValue *)b)->raw;
    return (x > y) - (x < y);
}

// Counts, such as Criteo's, use -1, -2 and -3 as marks, in up to a tenth of their rows.
static bool is_mark(float value) {
    return value == -1 || value == -2 || value == -3;
}

static bool is_lost(const DenseValue *value) {
    return value->raw < 0 && value->ruled == 0;
}

// The share of the ascending values that are negative and become 0, if that loses much; else 0.
static double lost_negatives(const DenseValue *values, int64_t count) {
    int64_t zeros = 0, negatives = 0, amounts = 0;
    for (; zeros < count && values[zeros].ruled == 0; zeros++) {
        negatives += values[zeros].raw < 0;
        amounts += values[zeros].raw < 0 && !is_mark(values[zeros].raw);
    }
    if (negatives == 0 || values[0].raw == values[zeros - 1].raw) {
        return 0;
    }
    double surely = (double)negatives - 2 * sqrt((double)negatives);
    return 20 * amounts >= count || 5 * surely >= (double)count ? (double)negatives / (double)count
                                                                : 0;
}

static void add_column(FlatColumns *columns, const char *name, char *example) {
    columns->example = columns->example ? columns->example : example;
    names_add(&columns->names, name);
}

static void judge_column(const char *name, DenseValue *values, int64_t count, FlatColumns *negative,
                         FlatColumns *narrow) {
    qsort(values, (size_t)count, sizeof *values, compare_raw);
    double lost = lost_negatives(values, count);
    const DenseValue *low = &values[count / 20], *high = &values[count - 1 - count / 20];
    if (lost > 0) {
        add_column(negative, name,
                   text_format("%.0f%% of its values, down to %g", 100 * lost, values[0].raw));
    } else if (low->raw < high->raw && !is_lost(low) && low->bucket == high->bucket &&
               (double)high->input - low->input < LEAST_SPREAD) {
        add_column(narrow, name,
                   text_format("nine in ten lie from %.9g to %.9g, and become %.6g to %.6g",
                               low->raw, high->raw, low->input, high->input));
    }
}

// "the column 'a' (EXAMPLE)", or "the columns 'a' (EXAMPLE), 'b', 'c'".
static char *describe(const FlatColumns *columns) {
    const Names *names = &columns->names;
    Text text = {0};
    text_add(&text, "the column%s '%s' (%s)", names->count > 1 ? "s" : "", names->items[0],
             columns->example);
    for (int c = 1; c < MIN(names->count, MOST_NAMED); c++) {
        text_add(&text, ", '%s'", names->items[c]);
    }
    if (names->count > MOST_NAMED) {
        text_add(&text, " and %d more", names->count - MOST_NAMED);
    }
    return text.chars;
}

static void warn(const Config *config, const Transform *transform, bool logs,
                 const FlatColumns *negative, const FlatColumns *narrow) {
    ShortString rule = config_choice(config, "data.dense_transform");
    if (negative->names.count > 0) {
        log_warning("%s makes negative values 0 in %s; for signed values, set "
                    "data.dense_transform=none%s",
                    rule.chars, describe(negative),
                    transform->mean ? "" : " and data.standardize=true");
    }
    if (narrow->names.count > 0) {
        log_warning("the transform flattens the values of %s; set %s%s", describe(narrow),
                    logs ? "data.dense_transform=none and " : "",
                    transform->mean ? "data.buckets=32" : "data.standardize=true");
    }
}

void advise_on_dense(const Config *config, Dataset *train, const Transform *transform) {
    const Schema *schema = dataset_schema(train);
    int columns = schema->dense.count;
    bool logs = transform->rule != DENSE_NONE && !schema->dense_transformed;
    if (columns == 0 || !(logs || transform->mean)) {
        return;
    }
    AUTO_SCOPE;
    Rows sample = sample_take(train, SAMPLED_ROWS);
    Rows ruled =
        transformed(&(Transform){.rule = transform->rule, .columns = columns}, &sample, schema);
    Rows inputs = transformed(transform, &sample, schema);
    DenseValue *values = NEW(DenseValue, sample.count);
    FlatColumns negative = {0}, narrow = {0};
    for (int c = 0; c < columns; c++) {
        int64_t count = 0;
        for (int64_t row = 0; row < sample.count; row++) {
            int64_t i = row * columns + c, bucket = i + (row + 1) * schema->sparse.count;
            values[count] = (DenseValue){.raw = sample.dense[i],
                                         .ruled = ruled.dense[i],
                                         .input = inputs.dense[i],
                                         .bucket = transform->buckets ? inputs.sparse[bucket] : 0};
            count += !isnan(sample.dense[i]);
        }
        if (count >= LEAST_VALUES) {
            judge_column(schema->dense.items[c], values, count, &negative, &narrow);
        }
    }
    warn(config, transform, logs, &negative, &narrow);
}
