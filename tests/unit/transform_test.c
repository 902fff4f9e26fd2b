// The dense transforms against their formulas in double precision, at the edges too.
#include "data/dataset/transform.h"
#include "runtime/base/memory.h"
#include "tests/support/check.h"
#include "tests/support/numbered.h"

#include <float.h>

static float values[] = {-3,  -2.5F, -2,      -1,      -0.5F,    0,        1e-6F,    0.25F,
                         260, NAN,   0x1p31F, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY};

static double formula(DenseRule rule, double x) {
    bool missing = isnan(x);
    x = missing ? 0 : fmin(fmax(x, -FLT_MAX), FLT_MAX);
    return rule == DENSE_NONE                        ? x
           : rule == DENSE_LOG1P                     ? log1p(fmax(x, 0))
           : rule == DENSE_LOG_PLUS2                 ? log(fmax(x + 2, 1))
           : rule == DENSE_LOG_PLUS3_ZERO && missing ? 0
                                                     : log(fmax(x + 3, 1));
}

// The result has the transform's columns, for the rows of `values`.
static Rows transformed(const Transform *transform, bool logged) {
    Schema raw = {.dense_transformed = logged};
    schema_number_columns(&raw.dense, "I", 1);
    Schema schema = transform_schema(transform, &raw);
    Rows result = {0};
    transform_append(transform, &result, &schema,
                     &(Rows){.count = COUNT_OF(values), .dense = values}, &raw);
    return result;
}

static void check_rules(void) {
    for (DenseRule rule = DENSE_LOG1P; rule <= DENSE_NONE; rule++) {
        Transform plain = {.rule = rule, .columns = 1}, scaled = {.rule = rule,
                                                                  .columns = 1,
                                                                  .mean = (float[]){1},
                                                                  .deviation = (float[]){1e-3F}};
        AUTO(rows_free) Rows raw = transformed(&plain, false), logged = transformed(&plain, true);
        AUTO(rows_free) Rows standard = transformed(&scaled, false);
        for (int i = 0; i < COUNT_OF(values); i++) {
            double expected = formula(rule, values[i]);
            CHECK_NEAR(raw.dense[i], expected, 2e-7 * (1 + fabs(expected)));
            CHECK(logged.dense[i] == formula(DENSE_NONE, values[i]));
            CHECK(isfinite(standard.dense[i]));
        }
    }
}

// The data's values are 0 to 999, all equally often. The larger set is only sampled.
static void check_fit(int64_t rows, double tolerance) {
    Dataset *data = numbered_open(rows, 0);
    Transform transform = transform_fit(data, DENSE_NONE, true, 4);
    CHECK_NEAR(transform.mean[0], 499.5, tolerance);
    CHECK_NEAR(transform.deviation[0], sqrt((1e6 - 1) / 12), tolerance);
    for (int b = 0; b < 3; b++) {
        CHECK_NEAR(transform.boundaries[b], 250 * (b + 1), tolerance);
    }
    AUTO(rows_free) Rows result = transformed(&transform, false);
    for (int i = 0; i < COUNT_OF(values); i++) {
        CHECK(result.sparse[i] == (isnan(values[i])  ? 0
                                   : values[i] < 250 ? 1
                                   : values[i] < 500 ? 2U
                                                     : 4U));
    }
    CHECK_NEAR(result.dense[8], (260 - 499.5) / 288.675, 0.01);
    dataset_close(data);
}

int main(void) {
    AUTO_SCOPE;
    check_rules();
    check_fit(7000, 1e-3);
    check_fit(50000017, 3);
    return 0;
}
