#include "app/export/export.h"

#include "mlp/ops/kernels/cells.h"
#include "runtime/base/memory.h"

#include <float.h>
#include <stdlib.h>

static const char *flag(bool value) {
    return value ? "true" : "false";
}

static void add_floats(Text *json, const float *values, int count, int stride) {
    text_add(json, "%s", values ? "[" : "null");
    for (int i = 0; values && i < count; i++) {
        text_add(json, "%s%.9g", i ? ", " : "", values[i * stride]);
    }
    text_add(json, "%s", values ? "]" : "");
}

// Floats in their order, as integers.
static float float_at(int64_t place) {
    return float_from_bits((uint32_t)(place < 0 ? 0x80000000 - place : place));
}

// For each bucket boundary, the least raw value that reaches it: [boundaries][columns], and
// infinite where none does. Boundaries are logarithms of values in the data, so a server that
// compared its own logarithm to them could miss by a rounding, and a whole bucket.
static float *find_thresholds(const Model *model) {
    Schema raw = {.dense = model->schema.dense,
                  .dense_transformed = model->schema.dense_transformed};
    Schema result = transform_schema(&model->transform, &raw);
    int columns = raw.dense.count, count = model->transform.buckets - 1, values = count * columns;
    int64_t *below = NEW(int64_t, values), top = float_bits(FLT_MAX);
    Rows trial = {0}, bucketed = {0};
    rows_restart(&trial, &raw, count);
    trial.count = count;
    for (int i = 0; i < values; i++) {
        below[i] = -top - 1;
    }
    for (int64_t stride = 1LL << 31; stride > 0; stride /= 2) {
        for (int i = 0; i < values; i++) {
            trial.dense[i] = float_at(MIN(below[i] + stride, top));
        }
        rows_restart(&bucketed, &result, count);
        transform_append(&model->transform, &bucketed, &result, &trial, &raw);
        for (int i = 0; i < values; i++) {
            if (bucketed.sparse[i] < (uint64_t)(i / columns) + 2) {
                below[i] = MIN(below[i] + stride, top);
            }
        }
    }
    float *thresholds = NEW(float, values);
    for (int i = 0; i < values; i++) {
        thresholds[i] = float_at(below[i] + 1);
    }
    rows_free(&trial);
    rows_free(&bucketed);
    schema_free(&result);
    memory_free(below);
    return thresholds;
}

static void add_thresholds(Text *json, const Model *model) {
    int columns = model->transform.buckets ? model->schema.dense.count : 0;
    float *thresholds = columns ? find_thresholds(model) : NULL;
    text_add(json, ",\n    \"bucket_thresholds\": [");
    for (int c = 0; c < columns; c++) {
        int count = 0;
        while (count < model->transform.buckets - 1 && isfinite(thresholds[count * columns + c])) {
            count++;
        }
        text_add(json, "%s\n      ", c ? "," : "");
        add_floats(json, thresholds + c, count, columns);
    }
    text_add(json, "]");
    memory_free(thresholds);
}

static void add_dense(Text *json, const Model *model) {
    static const char *const rules[] = {
        [DENSE_LOG1P] = "\"log1p\", \"log_shift\": 1, \"missing\": 0",
        [DENSE_LOG_PLUS2] = "\"log_plus2\", \"log_shift\": 2, \"missing\": 0.693147182",
        [DENSE_LOG_PLUS3] = "\"log_plus3\", \"log_shift\": 3, \"missing\": 1.09861231",
        [DENSE_LOG_PLUS3_ZERO] = "\"log_plus3_zero\", \"log_shift\": 3, \"missing\": 0",
        [DENSE_NONE] = "\"none\", \"log_shift\": null, \"missing\": 0"};
    const Transform *transform = &model->transform;
    bool logged = model->schema.dense_transformed;
    text_add(json, ",\n  \"dense\": {\n    \"columns\": ");
    text_add_names(json, &model->schema.dense, text_add_json_string);
    text_add(json, ",\n    \"transform\": %s, \"logged_already\": %s,\n    \"mean\": ",
             rules[logged ? DENSE_NONE : transform->rule], flag(logged));
    add_floats(json, transform->mean, transform->columns, 1);
    text_add(json, ",\n    \"deviation\": ");
    add_floats(json, transform->deviation, transform->columns, 1);
    add_thresholds(json, model);
    text_add(json, "\n  }");
}

static void add_features(Text *json, const Model *model) {
    const Layout *layout = &model->layout;
    int sparse = model->schema.sparse.count, singles = layout->embedding.singles;
    text_add(json, ",\n  \"features\": [");
    for (int c = 0; c < layout->columns.count; c++) {
        const char *kind = c < sparse ? "sparse" : c < singles ? "bucket" : "bag";
        int index = c < sparse ? c : c < singles ? c - sparse : c - singles;
        text_add(json, "%s\n    {\"column\": ", c ? "," : "");
        text_add_json_string(json, layout->columns.items[c]);
        text_add(json, ", \"kind\": \"%s\", \"index\": %d, \"table\": ", kind, index);
        text_add_json_string(json, layout->table_names.items[layout->embedding.column_table[c]]);
        if (c < sparse || c >= singles) {
            text_add(json, ", \"id_format\": \"%s\"",
                     id_format_name(model->schema.id_formats[c < sparse ? c : sparse + index]));
        }
        text_add(json, "}");
    }
    text_add(json,
             "\n  ],\n  \"id_formats\": {\n"
             "    \"auto\": \"a whole number is itself, modulo 2^64; an empty cell is 2^64 - 1; "
             "other text is its XXH64 with seed 0, with true and false in lower case\",\n"
             "    \"hex\": \"hexadecimal; an empty cell is 0\"\n  }");
}

// As text, since many JSON readers round numbers above 2^53.
static void add_id(Text *json, const char *key, bool present, uint64_t id) {
    text_add(json, ", \"%s\": ", key);
    text_add(json, present ? "\"%llu\"" : "null", (unsigned long long)id);
}

static void add_tables(Text *json, const Export *export) {
    const EmbeddingSpec *spec = &export->model->layout.embedding;
    text_add(json, ",\n  \"embedding_dim\": %d,\n  \"pooling\": \"%s\",\n  \"tables\": {",
             spec->dim, spec->pooling == POOL_MEAN ? "mean" : "sum");
    for (int t = 0; t < spec->table_count; t++) {
        const TableSpec *table = &spec->tables[t];
        text_add(json, "%s\n    ", t ? "," : "");
        text_add_json_string(json, table->name);
        text_add(json, ": {\"rows\": %lld, \"unseen\": \"%s\"",
                 (long long)export->checkpoint->manifest->table_rows[t],
                 spec->min_count > 1 ? "rare" : "zeros");
        add_id(json, "modulus", table->modulus, table->modulus);
        add_id(json, "padding_id", table->has_padding, table->padding_id);
        text_add(json, "}");
    }
    text_add(json, "\n  }");
}

static void add_network(Text *json, const Model *model) {
    static const char *const interactions[] = {
        [INTERACTION_DOT] = "dot", [INTERACTION_CAT] = "cat", [INTERACTION_CROSS] = "cross"};
    const NetSpec *net = &model->layout.net;
    text_add(json,
             ",\n  \"network\": {\n    \"bottom_layers\": %d, \"top_layers\": %d,\n"
             "    \"interaction\": \"%s\", \"dot_diagonal\": %s, \"cross_layers\": %d,\n"
             "    \"batch_norm\": %s, \"batch_norm_epsilon\": %g,\n"
             "    \"loss\": \"%s\", \"classes\": %d, \"logit_offset\": %.9g,\n    ",
             net->dense ? net->bottom_count : 0, net->top_count + 1, interactions[net->interaction],
             flag(net->dot_diagonal), net->interaction == INTERACTION_CROSS ? net->cross_layers : 0,
             flag(net->batch_norm), NORM_EPSILON, net->loss == LOSS_BCE ? "bce" : "softmax",
             net->classes, log(model->config->data.keep_negatives));
    text_add(json, "\"class_names\": ");
    text_add_names(json, &model->schema.classes, text_add_json_string);
    text_add(json, "\n  }");
}

void export_describe(const Export *export, Text *json) {
    const Manifest *manifest = export->checkpoint->manifest;
    text_add(json,
             "  \"format\": \"" EXPORT_FORMAT "\",\n  \"version\": %d,\n  \"step\": %lld,\n"
             "  \"digest\": \"%016llx\"",
             EXPORT_VERSION, (long long)manifest->step, (unsigned long long)manifest->digest);
    add_dense(json, export->model);
    add_features(json, export->model);
    add_tables(json, export);
    add_network(json, export->model);
}
