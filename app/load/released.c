#include "app/load/released.h"

#include "data/rows/criteo.h"

#include <stdlib.h>

enum { MOST_LAYERS = 1024, MOST_BUCKETS = 1024 };

typedef struct Description {
    Json *root, *dense, *network;
    const char *name;
    const TensorMap *tensors;
} Description;

__attribute__((noreturn)) static void refuse(const Description *from, const char *key) {
    fail_damaged_export(from->name, "`%s` is missing or not valid", key);
}

static const char *text_of(const Description *from, Json *value, const char *key) {
    const char *text = json_as_text(value);
    if (!text) {
        refuse(from, key);
    }
    return text;
}

static const char *get_text(const Description *from, const Json *map, const char *key) {
    return text_of(from, json_get(map, key), key);
}

// Which of two JSON values a key has.
static bool get_choice(const Description *from, const Json *map, const char *key, const char *yes,
                       const char *no) {
    const char *value = json_compact(json_get(map, key));
    if (!text_equals(value, yes) && !text_equals(value, no)) {
        refuse(from, key);
    }
    return text_equals(value, yes);
}

static bool get_flag(const Description *from, const Json *map, const char *key) {
    return get_choice(from, map, key, "true", "false");
}

static int64_t get_count(const Description *from, const Json *map, const char *key, double most) {
    double count = json_get_number(map, key);
    if (!(count >= 0 && count <= most) || count != floor(count)) {
        refuse(from, key);
    }
    return (int64_t)count;
}

static Json *get_list(const Description *from, const Json *map, const char *key) {
    Json *list = json_get(map, key);
    if (json_count(list) == 0 && json_compact(list)[0] != '[') {
        refuse(from, key);
    }
    return list;
}

static Names get_names(const Description *from, const Json *map, const char *key) {
    Names names = {0};
    const Json *list = get_list(from, map, key);
    for (int i = 0; i < json_count(list); i++) {
        names_add(&names, text_of(from, json_at(list, i), key));
    }
    return names;
}

// Fills values[count] from a list of that length.
static float *read_floats(const Description *from, const Json *list, const char *key, int count,
                          float *values) {
    for (int i = 0; i < count; i++) {
        double value = json_as_number(json_at(list, i));
        if (json_count(list) != count || !(fabs(value) < 0x1.ffffffp127)) {
            refuse(from, key);
        }
        values[i] = (float)value;
    }
    return values;
}

// The columns of a file without names were numbered, and are found by their places.
static bool are_numbered(const Names *columns, const char *prefix) {
    Names numbered = {0};
    schema_number_columns(&numbered, prefix, columns->count);
    return names_equal(columns, &numbered);
}

static Schema read_schema(const Description *from) {
    const Json *features = get_list(from, from->root, "features");
    Schema schema = {.dense = get_names(from, from->dense, "columns"),
                     .id_formats = NEW(IdFormat, json_count(features)),
                     .id_rules = 1,
                     .label_count = 1,
                     .labels = {{.classes = get_names(from, from->network, "class_names")}},
                     .dense_transformed = get_flag(from, from->dense, "logged_already")};
    bool all_hex = true;
    for (int i = 0; i < json_count(features); i++) {
        const Json *feature = json_at(features, i);
        if (text_equals(get_text(from, feature, "kind"), "bucket")) {
            continue;
        }
        bool bag = get_choice(from, feature, "kind", "\"bag\"", "\"sparse\"");
        bool hex = get_choice(from, feature, "id_format", "\"hex\"", "\"auto\"");
        schema.id_formats[schema_id_count(&schema)] = hex ? ID_HEX : ID_AUTO;
        names_add(bag ? &schema.bags : &schema.sparse, get_text(from, feature, "column"));
        all_hex &= hex;
    }
    bool is_criteo =
        all_hex && schema.dense.count == CRITEO_DENSE && schema.sparse.count == CRITEO_IDS;
    schema.named = is_criteo || !are_numbered(&schema.dense, "I") ||
                   !are_numbered(&schema.sparse, "C") ||
                   schema.dense.count + schema.sparse.count == 0;
    return schema;
}

// The least raw value of a bucket gives its boundary, by the rule.
static void read_boundaries(const Description *from, const Schema *schema, Transform *transform) {
    const Json *lists = get_list(from, from->dense, "bucket_thresholds");
    int columns = transform->columns, most = 0;
    for (int c = 0; c < json_count(lists); c++) {
        most = MAX(most, json_count(json_at(lists, c)));
    }
    if (json_count(lists) == 0) {
        return;
    }
    if (json_count(lists) != columns || most >= MOST_BUCKETS) {
        refuse(from, "bucket_thresholds");
    }
    transform->buckets = most + 1;
    transform->boundaries = NEW(float, (columns * most));
    Schema one = {.dense = names_of((const char *[]){"", NULL}),
                  .dense_transformed = schema->dense_transformed};
    Rows raw = {.dense = NEW(float, most)}, results = {0};
    for (int c = 0; c < columns; c++) {
        raw.count = json_count(json_at(lists, c));
        read_floats(from, json_at(lists, c), "bucket_thresholds", (int)raw.count, raw.dense);
        rows_restart(&results, &one, most + 1);
        transform_append(&(Transform){.rule = transform->rule, .columns = 1}, &results, &one, &raw,
                         &one);
        for (int b = 0; b < most; b++) {
            transform->boundaries[c * most + b] = b < raw.count ? results.dense[b] : INFINITY;
        }
    }
}

static Transform read_transform(const Description *from, const Schema *schema) {
    Names rules = config_words("data.dense_transform");
    int rule = names_find(&rules, get_text(from, from->dense, "transform")),
        columns = schema->dense.count;
    if (rule < 0) {
        refuse(from, "transform");
    }
    Transform transform = {.rule = (DenseRule)rule, .columns = columns};
    const Json *mean = json_get(from->dense, "mean"),
               *deviation = json_get(from->dense, "deviation");
    if (mean || deviation) {
        transform.mean = read_floats(from, mean, "mean", columns, NEW(float, columns));
        transform.deviation =
            read_floats(from, deviation, "deviation", columns, NEW(float, columns));
    }
    read_boundaries(from, schema, &transform);
    return transform;
}

static Json *list_widths(const Description *from, const char *stack, int64_t layers) {
    Json *widths = json_list();
    for (int i = 0; i < layers; i++) {
        MappedTensor weight =
            tensor_map_find(from->tensors, text_format("%s/%d", stack, i), "weight");
        if (!weight.values) {
            fail_damaged_export(from->tensors->path, "it lacks %s/%d/weight", stack, i);
        }
        json_push(widths, json_integer(weight.rows));
    }
    return widths;
}

static Json *model_section(const Description *from) {
    const Json *network = from->network;
    const char *interaction = get_text(from, network, "interaction");
    int64_t bottom = get_count(from, network, "bottom_layers", MOST_LAYERS);
    Json *model =
        JSON_MAP({"embedding_dim",
                  json_integer(get_count(from, from->root, "embedding_dim", EMBEDDING_MAX_DIM))},
                 {"interaction", json_text(interaction)},
                 {"dot_diagonal", json_flag(get_flag(from, network, "dot_diagonal"))},
                 {"batch_norm", json_flag(get_flag(from, network, "batch_norm"))},
                 {"loss", json_text(get_choice(from, network, "loss", "\"bce\"", "\"softmax\"")
                                        ? "bce"
                                        : "softmax")},
                 {"classes", json_integer(get_count(from, network, "classes", NET_MAX_WIDTH))},
                 {"top_mlp", list_widths(from, "top",
                                         get_count(from, network, "top_layers", MOST_LAYERS) - 1)});
    if (bottom > 0) {
        json_set(model, "bottom_mlp", list_widths(from, "bottom", bottom));
    }
    if (text_equals(interaction, "cross")) {
        JSON_SET(
            model,
            {"cross_layers", json_integer(get_count(from, network, "cross_layers", MOST_LAYERS))},
            {"cross_rank",
             json_integer(tensor_map_find(from->tensors, "cross/0", "projection").rows)});
    }
    return model;
}

// Copies a table's id, which is written as text, unless it is null.
static void add_id(const Description *from, Json *entry, const Json *table, const char *key) {
    Names keys = json_keys(table);
    if (names_find(&keys, key) < 0) {
        refuse(from, key);
    }
    if (json_get(table, key)) {
        const char *digits = get_text(from, table, key);
        if (!*digits || digits[strspn(digits, "0123456789")]) {
            refuse(from, key);
        }
        json_set(entry, key, json_printed("%s", digits));
    }
}

static Json *embedding_section(const Description *from, Manifest *manifest) {
    const Json *features = json_get(from->root, "features");
    Json *tables = json_map();
    manifest->table_rows = NEW(int64_t, json_count(features));
    Type type = TYPE_F32;
    for (int i = 0; i < json_count(features); i++) {
        const char *name = get_text(from, json_at(features, i), "table");
        const Json *table = json_get(json_get(from->root, "tables"), name);
        if (!json_get(tables, name)) {
            manifest->table_rows[manifest->tables.count] = get_count(from, table, "rows", 0x1p40);
            names_add(&manifest->tables, name);
            bool rare = get_choice(from, table, "unseen", "\"rare\"", "\"zeros\"");
            Json *entry =
                JSON_MAP({"columns", json_list()}, {"min_count", json_integer(rare ? 2 : 1)});
            add_id(from, entry, table, "modulus");
            add_id(from, entry, table, "padding_id");
            json_set(tables, name, entry);
            type = tensor_map_find(from->tensors, name, "weights").type;
        }
        json_push(json_get(json_get(tables, name), "columns"),
                  json_text(get_text(from, json_at(features, i), "column")));
    }
    return JSON_MAP({"pooling", json_text(get_text(from, from->root, "pooling"))},
                    {"row_type", json_text(type == TYPE_BF16  ? "bf16"
                                           : type == TYPE_F16 ? "fp16"
                                                              : "fp32")},
                    {"tables", tables});
}

static Json *data_section(const Description *from, const Transform *transform) {
    double kept = exp(json_get_number(from->network, "logit_offset"));
    if (!(kept <= 1)) {
        refuse(from, "logit_offset");
    }
    return JSON_MAP({"dense_transform", json_text(get_text(from, from->dense, "transform"))},
                    {"standardize", json_flag(transform->mean != NULL)},
                    {"buckets", json_integer(transform->buckets)},
                    {"keep_negatives", json_number(fmax(kept, 1e-6))});
}

// The network's weights follow the order of the features.
static void check_layout(const Description *from, const Manifest *manifest) {
    AUTO_SCOPE;
    const Json *features = json_get(from->root, "features");
    Layout layout =
        layout_make(manifest->config, &manifest->schema, PRECISION_FP32, 1, MODEL_SCORE);
    for (int c = 0; c < MAX(layout.columns.count, json_count(features)); c++) {
        if (layout.columns.count != json_count(features) ||
            !text_equals(layout.columns.items[c], get_text(from, json_at(features, c), "column"))) {
            refuse(from, "features");
        }
    }
}

Manifest *released_manifest(Json *description, const char *name, const TensorMap *tensors) {
    Description from = {.root = description,
                        .dense = json_get(description, "dense"),
                        .network = json_get(description, "network"),
                        .name = name,
                        .tensors = tensors};
    Scope *scope = scope_open();
    Manifest *manifest = NEW(Manifest, 1);
    manifest->step = get_count(&from, description, "step", 0x1p53);
    manifest->digest = strtoull(get_text(&from, description, "digest"), NULL, 16);
    manifest->schema = read_schema(&from);
    manifest->transform = read_transform(&from, &manifest->schema);
    Json *config = JSON_MAP({"data", data_section(&from, &manifest->transform)},
                            {"model", model_section(&from)},
                            {"embedding", embedding_section(&from, manifest)});
    const char *text = json_line(JSON_MAP({"config", config})); // which is YAML too
    manifest->root = document_parse_record(text, strlen(text), name);
    manifest->config = config_from_node(node_get(manifest->root, "config"), NULL);
    check_layout(&from, manifest);
    scope_close(scope);
    return manifest;
}
