#include "app/load/delta.h"

#include "app/load/meaning.h"
#include "app/ranking/best.h"
#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"

#include <stdlib.h>

bool delta_is_at(const char *path) {
    return file_is_directory(path) &&
           !(file_is_absent_in(path, "delta.json") && file_is_absent_in(path, "delta.safetensors"));
}

static void check_format(Json *description, const char *name) {
    description_version(description, name, DELTA_FORMAT, DELTA_VERSION);
}

static uint64_t read_digest(const Json *map, const char *name) {
    const char *digits = json_as_text(json_get(map, "digest"));
    if (!digits || strlen(digits) != 16 || digits[strspn(digits, "0123456789abcdef")]) {
        fail_damaged_export(name, "a `digest` is missing or not valid");
    }
    return strtoull(digits, NULL, 16);
}

static int64_t read_step(const Json *map, const char *name) {
    double step = json_get_number(map, "step");
    if (!(step >= 0 && step <= 0x1p53) || step != floor(step)) {
        fail_damaged_export(name, "a `step` is missing or not valid");
    }
    return (int64_t)step;
}

static void check_distinct(const Delta *delta, const TableSpec *table) {
    TableChanges changes = delta_table(delta, table);
    int64_t changed = changes.rows.count, count = changed + changes.evicted_count;
    AUTO_FREE uint64_t *ids = NEW(uint64_t, count);
    memcpy(ids, changes.rows.ids, (size_t)changed * sizeof *ids);
    memcpy(ids + changed, changes.evicted, (size_t)changes.evicted_count * sizeof *ids);
    sort_ids(ids, count);
    for (int64_t i = 1; i < count; i++) {
        if (ids[i] == ids[i - 1]) {
            fail_damaged_export(delta->later.tensors.path,
                                "the table %s has two changes for one id", table->name);
        }
    }
}

static void check_tables(const Delta *delta) {
    AUTO_SCOPE;
    Layout layout = manifest_layout(delta->later.manifest);
    for (int t = 0; t < layout.table_names.count; t++) {
        check_distinct(delta, &layout.tables[t]);
        heartbeat_tick();
    }
}

Delta delta_of(Json *description, const char *path, TensorMap tensors) {
    char *name = text_format("%s/delta.json", path);
    check_format(description, name);
    if (!json_get(description, "row_type") || !json_get(description, "crc32")) {
        fail_damaged_export(name, "`row_type` or `crc32` is missing");
    }
    const Json *base = json_get(description, "base");
    Delta delta = {.path = text_copy(path),
                   .base_digest = read_digest(base, name),
                   .base_step = read_step(base, name),
                   .later = exported_of_manifest(description, name, tensors)};
    if (read_digest(description, name) != delta.later.manifest->digest ||
        read_step(description, name) != delta.later.manifest->step) {
        fail_damaged_export(name, "its `digest` or `step` is not that of its manifest");
    }
    check_tables(&delta);
    return delta;
}

Delta delta_open(const char *path) {
    if (!delta_is_at(path)) {
        fail(EXIT_INPUT, "%s: %s", path,
             file_is_absent(path) ? "no such directory"
             : exported_is_at(path)
                 ? "this is a whole export, and not a delta; `dlrm export --since` writes one"
                 : "this is not the directory of a delta; `dlrm export --since` writes one");
    }
    char *name = text_format("%s/delta.json", path);
    if (file_is_absent(name)) {
        fail_damaged_export(name, "the file is missing");
    }
    Json *description = json_load(name);
    check_format(description, name);
    return delta_of(description, path, tensor_map_open(text_format("%s/delta.safetensors", path)));
}

static char *name_model(int64_t step, uint64_t digest) {
    return text_format("the model %016llx of step %lld", (unsigned long long)digest,
                       (long long)step);
}

void delta_check_base(const Delta *delta, const Manifest *base, Type row_type, const char *name) {
    AUTO_SCOPE;
    const Manifest *later = delta->later.manifest;
    char *wanted = name_model(delta->base_step, delta->base_digest);
    char *found = name_model(base->step, base->digest);
    if (base->digest != delta->base_digest) {
        fail(EXIT_INPUT, "%s: this delta is for %s, but %s is %s%s", delta->path, wanted, name,
             found, base->digest == later->digest ? ", which is its result already" : "");
    }
    if (row_type != delta->later.row_type) {
        fail(EXIT_INPUT, "%s: this delta is for %s with %s rows, but %s is %s with %s rows",
             delta->path, wanted, row_type_name(delta->later.row_type), name, found,
             row_type_name(row_type));
    }
    const char *difference = meaning_difference(base, later);
    if (difference) {
        fail(EXIT_INPUT,
             "%s: this delta gives %s, which differs in %s from %s, %s; use a whole export",
             delta->path, name_model(later->step, later->digest), difference, name, found);
    }
}

TableChanges delta_table(const Delta *delta, const TableSpec *table) {
    const TensorMap *tensors = &delta->later.tensors;
    int64_t rows = tensor_map_find(tensors, table->name, "ids").rows;
    int64_t evicted = tensor_map_find(tensors, table->name, "evicted").rows;
    AUTO_FREE char *name = text_format("%s/evicted", table->name);
    return (TableChanges){.rows = exported_rows(&delta->later, table, rows),
                          .evicted = (const uint64_t *)tensor_map_get(
                              tensors, name, (MappedTensor){.type = TYPE_I64, .rows = evicted}),
                          .evicted_count = evicted};
}
