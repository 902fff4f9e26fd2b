#include "data/dataset/transform.h"

#include "runtime/base/heartbeat.h"
#include "runtime/base/parallel.h"
#include "runtime/base/random.h"
#include "runtime/base/vector.h"

#include <float.h>
#include <omp.h>
#include <stdlib.h>

enum { SAMPLE_ROWS = 1 << 20, SAMPLE_VALUES = 1 << 24, SAMPLE_RUNS = 4096 };

PORTABLE float clamp_finite(float x) {
    return MIN(MAX(x, -FLT_MAX), FLT_MAX);
}

// ln(max(x + shift, 1)), and `missing` for NaN.
VECTORISED static void shifted_log(float *to, const float *from, int64_t count, float shift,
                                   float missing) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        float x = from[i] + shift;
        float value = random_log(MIN(MAX(x, 1.0F), FLT_MAX));
        to[i] = isnan(x) ? missing : value;
    }
}

static void apply_rule(DenseRule rule, const Schema *raw, float *to, const float *from,
                       int64_t count) {
    if (rule == DENSE_NONE || raw->dense_transformed) {
        for (int64_t i = 0; i < count; i++) {
            to[i] = isnan(from[i]) ? 0 : clamp_finite(from[i]);
        }
        return;
    }
    float shift = rule == DENSE_LOG1P ? 1.0F : rule == DENSE_LOG_PLUS2 ? 2.0F : 3.0F;
    shifted_log(to, from, count, shift, rule == DENSE_LOG_PLUS3_ZERO ? 0 : random_log(shift));
}

static uint64_t bucket_of(const Transform *transform, int column, float value) {
    const float *boundaries = transform->boundaries + (size_t)column * (transform->buckets - 1);
    int below = 0;
    for (int left = transform->buckets - 1; left > 0;) {
        int half = left / 2;
        bool passed = boundaries[below + half] <= value;
        below += passed ? half + 1 : 0;
        left = passed ? left - half - 1 : half;
    }
    return (uint64_t)below + 1;
}

Schema transform_schema(const Transform *transform, const Schema *raw) {
    Schema schema = *raw;
    schema.sparse = names_copy(&raw->sparse);
    for (int c = 0; transform->buckets > 0 && c < raw->dense.count; c++) {
        *APPEND(schema.sparse.items, schema.sparse.count) =
            text_format("%s_bucket", raw->dense.items[c]);
    }
    schema_set_id_format(&schema, ID_AUTO);
    schema.has_row_id = false;
    return schema;
}

void transform_append(const Transform *transform, Rows *to, const Schema *result, const Rows *from,
                      const Schema *raw) {
    int columns = raw->dense.count, ids = raw->sparse.count, all_ids = result->sparse.count;
    int64_t at = to->count;
    rows_reserve(to, result, at + from->count,
                 rows_bag_start(to, result, at) + rows_bag_start(from, raw, from->count));
    Rows copied = *to; // a view without the arrays that are computed below
    copied.dense = NULL;
    copied.sparse = all_ids > ids ? NULL : to->sparse;
    rows_append(&copied, from, result, 0, from->count);
    to->count = copied.count;
    if (columns == 0) {
        return;
    }
    float *dense = to->dense + at * columns;
    apply_rule(transform->rule, raw, dense, from->dense, from->count * columns);
    for (int64_t row = 0; all_ids > ids && row < from->count; row++) {
        uint64_t *sparse = to->sparse + (at + row) * all_ids;
        for (int c = 0; c < ids; c++) {
            sparse[c] = from->sparse[row * ids + c];
        }
        for (int c = 0; c < columns; c++) {
            int64_t i = row * columns + c;
            sparse[ids + c] = isnan(from->dense[i]) ? 0 : bucket_of(transform, c, dense[i]);
        }
    }
    for (int64_t row = 0; transform->mean && row < from->count; row++) {
        for (int c = 0; c < columns; c++) {
            float *value = &dense[row * columns + c];
            double centred = (double)*value - transform->mean[c]; // a float could overflow
            *value = clamp_finite((float)(centred / transform->deviation[c]));
        }
    }
}

// The raw dense values of evenly spaced runs of rows, to which a transform is fitted.
typedef struct DenseSample {
    Dataset *train;
    Transform *transform;
    int64_t count;
    float *values; // [columns][count]
} DenseSample;

// Reads one of SAMPLE_RUNS parts of a sample of `count` rows, and returns its place in the sample.
static int64_t read_sample_run(Dataset *train, int64_t count, int64_t run, Rows *part) {
    int64_t rows = dataset_rows(train), first = share_begin(rows, (int)run, SAMPLE_RUNS);
    int64_t at = share_begin(count, (int)run, SAMPLE_RUNS);
    dataset_read(train, first,
                 MIN(share_begin(count, (int)run + 1, SAMPLE_RUNS) - at, rows - first), part);
    heartbeat_tick();
    return at;
}

static void sample_run(void *context, int64_t run) {
    const DenseSample *sample = context;
    int columns = sample->transform->columns;
    AUTO(rows_free) Rows part = {0};
    int64_t at = read_sample_run(sample->train, sample->count, run, &part);
    for (int64_t i = 0; i < part.count * columns; i++) {
        sample->values[i % columns * sample->count + at + i / columns] = part.dense[i];
    }
}

static void fit_moments(const float *values, int64_t count, float *mean, float *deviation) {
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += values[i];
    }
    double centre = sum / (double)MAX(count, 1);
    for (int64_t i = 0; i < count; i++) {
        squares += (values[i] - centre) * (values[i] - centre);
    }
    float spread = (float)sqrt(squares / (double)MAX(count, 1));
    *mean = (float)centre;
    *deviation = spread >= FLT_MIN ? spread : 1.0F;
}

static int compare_floats(const void *a, const void *b) {
    float x = *(const float *)a, y = *(const float *)b;
    return (x > y) - (x < y);
}

// Each bucket takes an equal share of the values that are left, and all ties of its last one, so a
// very common value uses up only one bucket.
static void fit_boundaries(float *values, int64_t count, float *boundaries, int buckets) {
    qsort(values, (size_t)count, sizeof(float), compare_floats);
    int64_t at = 0;
    for (int b = 0; b < buckets - 1; b++) {
        at += MAX((count - at) / (buckets - b), 1);
        while (at < count && values[at] == values[at - 1]) {
            at++;
        }
        boundaries[b] = at < count ? values[at] : FLT_MAX;
    }
}

static void fit_column(void *context, int64_t column) {
    const DenseSample *sample = context;
    Transform *transform = sample->transform;
    int64_t count = sample->count;
    const float *raw = sample->values + column * count;
    AUTO_FREE float *results = NEW(float, count);
    apply_rule(transform->rule, dataset_schema(sample->train), results, raw, count);
    if (transform->mean) {
        fit_moments(results, count, &transform->mean[column], &transform->deviation[column]);
    }
    if (transform->buckets > 0) {
        int64_t present = 0;
        for (int64_t i = 0; i < count; i++) {
            results[present] = results[i];
            present += !isnan(raw[i]);
        }
        fit_boundaries(results, present,
                       transform->boundaries + (size_t)column * (transform->buckets - 1),
                       transform->buckets);
    }
}

Transform transform_fit(Dataset *train, DenseRule rule, bool standardize, int buckets) {
    int columns = dataset_schema(train)->dense.count;
    Transform transform = {.rule = rule, .columns = columns, .buckets = columns ? buckets : 0};
    if (columns == 0 || (!standardize && buckets == 0)) {
        return transform;
    }
    if (standardize) {
        transform.mean = NEW(float, columns);
        transform.deviation = NEW(float, columns);
    }
    if (buckets > 0) {
        transform.boundaries = NEW(float, (size_t)columns *(buckets - 1));
    }
    int64_t count =
        MIN(dataset_rows(train), MIN(SAMPLE_ROWS, MAX(SAMPLE_VALUES / columns, SAMPLE_RUNS)));
    DenseSample sample = {.train = train,
                          .transform = &transform,
                          .count = count,
                          .values = NEW(float, (count * columns))};
    parallel_for(SAMPLE_RUNS, omp_get_max_threads(), sample_run, &sample);
    parallel_for(columns, omp_get_max_threads(), fit_column, &sample);
    memory_free(sample.values);
    return transform;
}

void transform_inherit(Transform *transform, const Names *columns, const Transform *old,
                       const Names *old_columns) {
    size_t each = (size_t)MAX(transform->buckets - 1, 0);
    for (int c = 0; c < columns->count; c++) {
        int there = names_find(old_columns, columns->items[c]);
        if (there >= 0 && transform->mean) {
            transform->mean[c] = old->mean[there];
            transform->deviation[c] = old->deviation[there];
        }
        if (there >= 0 && each > 0) {
            memcpy(transform->boundaries + c * each, old->boundaries + there * each,
                   each * sizeof(float));
        }
    }
}

typedef struct LabelSample {
    Dataset *train;
    int label;
    int64_t count;
    float *values;
} LabelSample;

static void sample_labels(void *context, int64_t run) {
    const LabelSample *sample = context;
    int labels = dataset_schema(sample->train)->label_count;
    AUTO(rows_free) Rows part = {0};
    int64_t at = read_sample_run(sample->train, sample->count, run, &part);
    for (int64_t row = 0; row < part.count; row++) {
        sample->values[at + row] = part.labels[row * labels + sample->label];
    }
}

LabelMoments transform_fit_label(Dataset *train, int label) {
    int64_t count = MIN(dataset_rows(train), SAMPLE_ROWS), present = 0;
    AUTO_FREE float *values = NEW(float, count);
    parallel_for(SAMPLE_RUNS, omp_get_max_threads(), sample_labels,
                 &(LabelSample){.train = train, .label = label, .count = count, .values = values});
    for (int64_t i = 0; i < count; i++) {
        values[present] = values[i];
        present += isfinite(values[i]) != 0;
    }
    float mean, deviation;
    fit_moments(values, present, &mean, &deviation);
    return (LabelMoments){.count = present, .mean = mean, .deviation = deviation};
}

static float *copy_floats(const float *values, size_t count) {
    return values ? memory_copy(values, count * sizeof(float)) : NULL;
}

Transform transform_copy(const Transform *transform) {
    Transform copy = *transform;
    size_t columns = (size_t)transform->columns;
    copy.mean = copy_floats(transform->mean, columns);
    copy.deviation = copy_floats(transform->deviation, columns);
    copy.boundaries = copy_floats(transform->boundaries, columns * MAX(transform->buckets - 1, 0));
    return copy;
}
