// What turns a row's raw dense values into the model's inputs. It travels with the model.
#pragma once

#include "data/dataset/dataset.h"

typedef enum DenseRule {
    DENSE_LOG1P,          // ln(1 + max(x, 0)); missing is 0
    DENSE_LOG_PLUS2,      // ln(max(x + 2, 1)); missing is ln 2
    DENSE_LOG_PLUS3,      // ln(max(x + 3, 1)); missing is ln 3
    DENSE_LOG_PLUS3_ZERO, // the same, but missing is 0
    DENSE_NONE,           // x; missing is 0
} DenseRule;

typedef struct Transform {
    DenseRule rule; // skipped for data that is transformed already
    int columns;
    float *mean, *deviation; // [columns], of the rule's results in training; NULL if unused
    // With `buckets` above 0, each dense column also gives an id, after the sparse columns: 0 for
    // missing, else 1 + the number of its boundaries that are at most the rule's result.
    int buckets;
    float *boundaries; // [columns][buckets - 1], ascending
} Transform;

// Takes the statistics from the training data: all of it up to a million rows, and beyond that an
// evenly spaced sample. Every rank gets the same bits, on any number of ranks. Collective.
Transform transform_fit(Dataset *train, DenseRule rule, bool standardize, int buckets);

// Gives the columns that `old` has too, by name, its statistics.
void transform_inherit(Transform *transform, const Names *columns, const Transform *old,
                       const Names *old_columns);
Transform transform_copy(const Transform *transform);

typedef struct LabelMoments {
    int64_t count;          // of the sampled rows that have the label
    double mean, deviation; // 0 and 1 where those do not tell
} LabelMoments;

// The same for one of the labels, over the rows that have it.
LabelMoments transform_fit_label(Dataset *train, int label);

// The schema of transformed rows: the buckets' ids are further sparse columns, named "NAME_bucket",
// and there are no row ids. It points into `raw`.
Schema transform_schema(const Transform *transform, const Schema *raw);

// Adds the rows of `from` to the end of `to`, whose schema is transform_schema's. Every result is
// finite.
void transform_append(const Transform *transform, Rows *to, const Schema *result, const Rows *from,
                      const Schema *raw);
