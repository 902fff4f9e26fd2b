#include "app/checkpoint/manifest.h"

#include "app/checkpoint/checksum.h"
#include "data/rows/classes.h"
#include "runtime/base/files.h"
#include "runtime/base/log.h"

#define PROGRESS_LINE "progress:\n"
#define CHECKSUM_LINE "checksum: 0x%08x\n"
enum { CHECKSUM_LINE_BYTES = 21 };

char *manifest_path(const char *directory) {
    return text_format("%s/manifest.yaml", directory);
}

char *manifest_file_path(const char *directory, int file) {
    return file < FILE_FIRST_EMBEDDING
               ? text_format("%s/%s.h5", directory, file == FILE_DENSE ? "dense" : "optimizer")
               : text_format("%s/embedding-%d.h5", directory, file - FILE_FIRST_EMBEDDING);
}

static void add_flag(Text *text, const char *key, bool value) {
    text_add(text, "  %s: %s\n", key, value ? "true" : "false");
}

static void add_floats(Text *text, const char *key, const float *values, int count) {
    text_add(text, "  %s: [", key);
    for (int i = 0; values && i < count; i++) {
        text_add(text, "%s", i ? ", " : "");
        if (isinf(values[i])) {
            text_add(text, "%s", values[i] > 0 ? ".inf" : "-.inf");
        } else {
            document_add_number(text, values[i]);
        }
    }
    text_add(text, "]\n");
}

// With `tasks`, there is a list of classes for each.
static void add_classes(Text *text, const Config *config, const Schema *schema) {
    text_add(text, "  classes: %s", config_has_tasks(config) ? "[" : "");
    for (int t = 0; t < config->task_count; t++) {
        text_add(text, "%s", t ? ", " : "");
        document_add_names(text, &schema->labels[t].classes);
    }
    text_add(text, "%s\n", config_has_tasks(config) ? "]" : "");
}

static void add_columns(Text *text, const Config *config, const Schema *schema) {
    text_add(text, "columns:\n");
    document_add_list(text, "dense", &schema->dense);
    document_add_list(text, "sparse", &schema->sparse);
    document_add_list(text, "bags", &schema->bags);
    text_add(text, "  id_formats: [");
    for (int i = 0; i < schema_id_count(schema); i++) {
        text_add(text, "%s%s", i ? ", " : "", schema->id_formats[i] == ID_HEX ? "hex" : "auto");
    }
    text_add(text, "]\n  id_rules: %d\n", schema->id_rules ? schema->id_rules : ID_RULES_LATEST);
    add_classes(text, config, schema);
    add_flag(text, "named", schema->named);
    add_flag(text, "weight", schema->has_weight);
    add_flag(text, "group", schema->has_group);
    add_flag(text, "dense_transformed", schema->dense_transformed);
    if (schema->added.count > 0) {
        document_add_list(text, "added", &schema->added);
    }
    if (schema->zero_tables.count > 0) {
        document_add_list(text, "zero_tables", &schema->zero_tables);
    }
}

static void add_ending(Text *text, const char *progress) {
    text_add(text, PROGRESS_LINE "%s", progress);
    text_add(text, CHECKSUM_LINE, checksum_of(text->chars, text->length).crc);
}

Text manifest_format(const Model *model, const ManifestFacts *facts) {
    Text text = {0};
    text_add(&text, "version: %d\nstep: %lld\ndigest: \"%016llx\"\nconfig:\n", CHECKPOINT_VERSION,
             (long long)facts->step, (unsigned long long)facts->digest);
    config_write(model->config, &text, 2);
    add_columns(&text, model->config, &model->schema);
    const Transform *transform = &model->transform;
    text_add(&text, "transform:\n  buckets: %d\n", transform->buckets);
    add_floats(&text, "mean", transform->mean, transform->columns);
    add_floats(&text, "deviation", transform->deviation, transform->columns);
    add_floats(&text, "boundaries", transform->boundaries,
               transform->columns * MAX(transform->buckets - 1, 0));
    text_add(&text, "tables:\n");
    for (int table = 0; table < model->layout.table_names.count; table++) {
        text_add(&text, "  - {name: ");
        document_add_string(&text, model->layout.table_names.items[table]);
        text_add(&text, ", rows: %lld}\n", (long long)facts->table_rows[table]);
    }
    text_add(&text, "%s", facts->file_count ? "files:\n" : "");
    for (int file = 0; file < facts->file_count; file++) {
        AUTO_FREE char *path = manifest_file_path("", file);
        text_add(&text, "  %s: {bytes: %lld, crc32: 0x%08x}\n", file_name_of(path),
                 (long long)facts->files[file].bytes, facts->files[file].crc);
    }
    add_ending(&text, facts->progress);
    return text;
}

double manifest_bytes(const Schema *schema) {
    const double quotes_and_comma = 4, all_else = 4000;
    double bytes = all_else;
    for (int l = 0; l < schema->label_count; l++) {
        const Names *classes = &schema->labels[l].classes;
        bytes += (double)names_text_bytes(classes) + quotes_and_comma * classes->count;
    }
    return bytes;
}

void manifest_set_progress(Text *text, const char *progress) {
    const char *section = strstr(text->chars, "\n" PROGRESS_LINE);
    REQUIRE(section);
    text->length = (size_t)(section + 1 - text->chars);
    add_ending(text, progress);
}

static bool is_intact(const char *text, size_t length) {
    if (length < CHECKSUM_LINE_BYTES) {
        return false;
    }
    char line[CHECKSUM_LINE_BYTES + 1];
    size_t body = length - CHECKSUM_LINE_BYTES;
    snprintf(line, sizeof line, CHECKSUM_LINE, checksum_of(text, body).crc);
    return memcmp(text + body, line, CHECKSUM_LINE_BYTES) == 0;
}

Text manifest_read(const char *path) {
    Text text = {0};
    if (!file_is_absent(path)) {
        text.chars = file_read(path, RECORD_MAX_BYTES, &text.length);
        text.capacity = text.length + 1;
    }
    if (!is_intact(text.chars, text.length)) {
        text_free(&text);
    }
    return text;
}

static const YamlNode *get_list(const YamlNode *map, const char *key, int64_t count) {
    const YamlNode *list = node_get(map, key);
    if (list->kind != NODE_LIST || (count >= 0 && list->count != count)) {
        node_fail(list, "expected a list with an item for each column");
    }
    return list;
}

static float *read_floats(const YamlNode *map, const char *key, int64_t count) {
    const YamlNode *list = get_list(map, key, count);
    float *values = count ? NEW(float, count) : NULL;
    for (int64_t i = 0; i < count; i++) {
        const char *text = list->items[i]->text ? list->items[i]->text : "";
        values[i] = strcmp(text, ".inf") == 0 ? INFINITY
                    : strcmp(text, "-.inf") == 0
                        ? -INFINITY
                        : (float)node_number_in(list->items[i], -3.5e38, 3.5e38);
    }
    return values;
}

static void read_columns(const YamlNode *map, const Config *config, Schema *schema) {
    schema->dense = node_names(node_get(map, "dense"));
    schema->sparse = node_names(node_get(map, "sparse"));
    schema->bags = node_names(node_get(map, "bags"));
    schema->label_count = config->task_count;
    for (int t = 0; t < config->task_count; t++) {
        schema->labels[t].classes = node_names(
            config_has_tasks(config) ? get_list(map, "classes", config->task_count)->items[t]
                                     : node_get(map, "classes"));
    }
    const YamlNode *formats = get_list(map, "id_formats", schema_id_count(schema));
    schema->id_formats = NEW(IdFormat, formats->count);
    for (int i = 0; i < formats->count; i++) {
        const char *format = node_text(formats->items[i]);
        if (strcmp(format, "hex") != 0 && strcmp(format, "auto") != 0) {
            node_fail(formats->items[i], "expected auto or hex");
        }
        schema->id_formats[i] = strcmp(format, "hex") == 0 ? ID_HEX : ID_AUTO;
    }
    const YamlNode *rules = node_find(map, "id_rules");
    schema->id_rules = rules ? (int)node_integer(rules, 1, ID_RULES_LATEST) : 1;
    schema->named = node_bool(node_get(map, "named"));
    schema->has_weight = node_bool(node_get(map, "weight"));
    schema->has_group = node_bool(node_get(map, "group"));
    schema->dense_transformed = node_bool(node_get(map, "dense_transformed"));
    const YamlNode *added = node_find(map, "added"), *zero = node_find(map, "zero_tables");
    schema->added = added ? node_names(added) : (Names){0};
    schema->zero_tables = zero ? node_names(zero) : (Names){0};
}

static void read_transform(const YamlNode *map, Manifest *manifest) {
    Transform *transform = &manifest->transform;
    int64_t columns = transform->columns = manifest->schema.dense.count;
    transform->rule = manifest->config->data.dense_transform;
    transform->buckets = (int)node_integer(node_get(map, "buckets"), 0, 1 << 16);
    int64_t standardized = node_get(map, "mean")->count ? columns : 0;
    transform->mean = read_floats(map, "mean", standardized);
    transform->deviation = read_floats(map, "deviation", standardized);
    transform->boundaries =
        read_floats(map, "boundaries", columns * MAX(transform->buckets - 1, 0));
}

static void read_tables(const YamlNode *list, Manifest *manifest) {
    manifest->table_rows = NEW(int64_t, list->count);
    for (int i = 0; i < list->count; i++) {
        names_add(&manifest->tables, node_text(node_get(list->items[i], "name")));
        manifest->table_rows[i] = node_integer(node_get(list->items[i], "rows"), 0, 1LL << 40);
    }
}

static void read_files(const YamlNode *map, Manifest *manifest) {
    if (map->kind != NODE_MAP || map->count <= FILE_FIRST_EMBEDDING) {
        node_fail(map, "expected dense.h5, optimizer.h5 and the embedding files");
    }
    manifest->file_count = map->count;
    manifest->files = NEW(FileRecord, map->count);
    for (int file = 0; file < map->count; file++) {
        AUTO_FREE char *path = manifest_file_path("", file);
        if (strcmp(map->keys[file]->text, file_name_of(path)) != 0) {
            node_fail(map->keys[file], "expected the file %s here", file_name_of(path));
        }
        manifest->files[file] = (FileRecord){
            .bytes = node_integer(node_get(map->items[file], "bytes"), 1, 1LL << 48),
            .crc = (uint32_t)node_integer(node_get(map->items[file], "crc32"), 0, UINT32_MAX)};
    }
}

Manifest *manifest_parse(const char *text, size_t length, const char *name) {
    Scope *scope = scope_open();
    YamlNode *root = document_parse_record(text, length, name);
    const YamlNode *version = node_get(root, "version");
    if (node_integer(version, 1, INT32_MAX) > CHECKPOINT_VERSION) {
        node_fail(version, "a newer dlrm wrote this checkpoint; this one reads version %d",
                  CHECKPOINT_VERSION);
    }
    Manifest *manifest = NEW(Manifest, 1);
    manifest->root = root;
    manifest->step = node_integer(node_get(root, "step"), 0, INT64_MAX);
    manifest->digest = node_hex(node_get(root, "digest"));
    manifest->config = config_from_node(node_get(root, "config"), NULL);
    read_columns(node_get(root, "columns"), manifest->config, &manifest->schema);
    read_transform(node_get(root, "transform"), manifest);
    read_tables(get_list(root, "tables", -1), manifest);
    if (node_find(root, "files")) {
        read_files(node_get(root, "files"), manifest);
    }
    manifest->progress = node_get(root, "progress");
    scope_close(scope);
    return manifest;
}

typedef struct Peek {
    const char *directory;
    Manifest *manifest;
} Peek;

static void read_and_parse(void *context) {
    Peek *peek = context;
    AUTO_FREE char *path = manifest_path(peek->directory);
    AUTO(text_free) Text text = manifest_read(path);
    peek->manifest = text.chars ? manifest_parse(text.chars, text.length, path) : NULL;
}

Manifest *manifest_peek(const char *directory) {
    Peek peek = {.directory = directory};
    return scope_try(read_and_parse, &peek, &(Failure){0}) ? peek.manifest : NULL;
}

Layout manifest_layout(const Manifest *manifest) {
    return layout_make(manifest->config, &manifest->schema, PRECISION_FP32, INT32_MAX, MODEL_SCORE);
}

int64_t manifest_table_rows(const Manifest *manifest, const char *table) {
    int listed = names_find(&manifest->tables, table);
    return listed < 0 ? 0 : manifest->table_rows[listed];
}

void manifest_free(Manifest *manifest) {
    scope_free(manifest ? scope_of(manifest) : NULL);
}

bool manifest_denies_positive(const Manifest *manifest, int task, const Names *positive) {
    const Names *classes = &manifest->schema.labels[task].classes;
    bool denied =
        classes->count > 2 || (classes->count < 2 && manifest->config->tasks[task].classes > 2);
    for (int i = 0; !denied && i < positive->count; i++) {
        const char *value = positive->items[i];
        double number;
        denied = classes->count == 2 ? !class_names_match(classes->items[1], value) &&
                                           class_names_match(classes->items[0], value)
                                     : class_name_number(value, &number) && number <= 0;
    }
    return denied && positive->count > 0;
}

bool manifest_ignores_positive(const Manifest *manifest) {
    const Config *config = manifest->config;
    const Names *classes = &manifest->schema.labels[0].classes;
    bool ignored = !config_has_tasks(config) &&
                   manifest_denies_positive(manifest, 0, &config->data.import.labels[0].positive);
    if (ignored) {
        log_warning("data.positive was ignored when this model was trained: its class 1 is '%s'",
                    classes->count >= 2 ? classes->items[1] : "1");
    }
    return ignored;
}
