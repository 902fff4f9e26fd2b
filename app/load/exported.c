#include "app/load/exported.h"

#include "app/checkpoint/checksum.h"
#include "app/load/released.h"
#include "app/outputs/run_files.h"
#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"

enum { PIECE_BYTES = 32 << 20 };

bool exported_is_at(const char *path) {
    return file_is_directory(path) && !run_files_mark_a_run(path) &&
           !run_files_mark_a_checkpoint(path) &&
           !(file_is_absent_in(path, "model.json") && file_is_absent_in(path, "model.safetensors"));
}

int description_version(Json *description, const char *name, const char *format, int latest) {
    const char *found = json_as_text(json_get(description, "format"));
    double version = json_get_number(description, "version");
    if (!found || !text_equals(found, format) || !(version >= 1)) {
        fail(EXIT_INPUT, "%s: this does not describe %s of dlrm", name,
             text_equals(format, EXPORT_FORMAT) ? "an export" : "a delta");
    }
    if (version > latest) {
        fail(EXIT_INPUT, "%s: version %g needs a newer dlrm; this one reads up to %d", name,
             version, latest);
    }
    return (int)version;
}

static int version_of(Json *description, const char *name) {
    return description_version(description, name, EXPORT_FORMAT, EXPORT_LATEST_VERSION);
}

const char *row_type_name(Type type) {
    return type == TYPE_I8     ? "int8"
           : type == TYPE_BF16 ? "bf16"
           : type == TYPE_F16  ? "fp16"
                               : "fp32";
}

static void verify(Json *checksums, const char *key, const char *bytes, size_t size,
                   const char *path, const char *name) {
    FileRecord record = {0};
    for (size_t at = 0; at < size; at += PIECE_BYTES) {
        record = checksum_join(record, checksum_of(bytes + at, MIN(size - at, PIECE_BYTES)));
        heartbeat_tick();
    }
    if (json_get_number(checksums, key) != record.crc) {
        fail_damaged_export(path, "the checksum of its %s is not that which %s has", key,
                            file_name_of(name));
    }
}

static void require_finite(const TensorMap *tensors) {
    Names names = json_keys(tensors->header);
    for (int i = 0; i < names.count; i++) {
        char *leaf = strrchr(names.items[i], '/');
        if (!leaf) {
            continue;
        }
        *leaf++ = '\0';
        MappedTensor tensor = tensor_map_find(tensors, names.items[i], leaf);
        size_t count =
            type_is_float(tensor.type) ? (size_t)(tensor.rows * MAX(tensor.columns, 1)) : 0;
        for (size_t at = 0; at < count; at++) {
            if (!float_is_finite(typed_load(tensor.values, tensor.type, at))) {
                fail_damaged_export(tensors->path, "%s/%s holds a weight that is not finite",
                                    names.items[i], leaf);
            }
        }
        heartbeat_tick();
    }
}

// Before any memory is taken for the network that the description claims.
static void check_size(const Exported *exported) {
    AUTO_SCOPE;
    const Manifest *manifest = exported->manifest;
    Layout layout = manifest_layout(manifest);
    if (net_footprint(&layout.net, 1).weights > (int64_t)(exported->tensors.size / sizeof(float))) {
        fail_damaged_export(exported->tensors.path,
                            "the file is too short for the model's network");
    }
}

static Type read_row_type(Json *description, const char *name, const Manifest *manifest) {
    Type trained = manifest->config->embedding.row_type;
    Json *given = json_get(description, "row_type");
    const char *type = given ? json_compact(given) : NULL;
    if (type && text_equals(type, "\"int8\"")) {
        return TYPE_I8;
    }
    if (type && !text_equals(type, text_format("\"%s\"", row_type_name(trained)))) {
        fail_damaged_export(name, "`row_type` is neither int8 nor that of its manifest");
    }
    return trained;
}

static Exported checked(Manifest *manifest, Json *description, const char *name,
                        TensorMap tensors) {
    Exported exported = {.manifest = manifest,
                         .tensors = tensors,
                         .row_type = read_row_type(description, name, manifest),
                         .unseen = json_get(description, "unseen_in_validation")};
    check_size(&exported);
    return exported;
}

Exported exported_of_manifest(Json *description, const char *name, TensorMap tensors) {
    const char *manifest = json_as_text(json_get(description, "manifest"));
    Json *checksums = json_get(description, "crc32");
    if (!manifest) {
        fail(EXIT_INPUT, "%s: the key `manifest` is missing; export the model again", name);
    }
    if (checksums) {
        verify(checksums, "manifest", manifest, strlen(manifest), name, name);
        verify(checksums, "weights", tensors.bytes, tensors.size, tensors.path, name);
    } else {
        require_finite(&tensors);
    }
    return checked(manifest_parse(manifest, strlen(manifest), text_format("%s: manifest", name)),
                   description, name, tensors);
}

Exported exported_of(Json *description, const char *name, TensorMap tensors) {
    if (version_of(description, name) > 1 || json_get(description, "manifest") ||
        json_get(description, "crc32")) {
        return exported_of_manifest(description, name, tensors);
    }
    require_finite(&tensors);
    return checked(released_manifest(description, name, &tensors), description, name, tensors);
}

Exported exported_open(const char *path) {
    char *name = text_format("%s/model.json", path);
    if (file_is_absent(name)) {
        fail_damaged_export(name, "the file is missing");
    }
    Json *description = json_load(name);
    version_of(description, name); // another program's files get this message, and no other
    return exported_of(description, name,
                       tensor_map_open(text_format("%s/model.safetensors", path)));
}

static const char *table_tensor(const Exported *exported, const TableSpec *table, const char *leaf,
                                MappedTensor wanted) {
    AUTO_FREE char *name = text_format("%s/%s", table->name, leaf);
    return tensor_map_get(&exported->tensors, name, wanted);
}

TableRows exported_rows(const Exported *exported, const TableSpec *table, int64_t count) {
    MappedTensor ids = {.type = TYPE_I64, .rows = count},
                 floats = {.type = TYPE_F32, .rows = count};
    MappedTensor weights = {.type = exported->row_type, .rows = count, .columns = table->row.width};
    TableRows rows = {.count = count,
                      .ids = (const uint64_t *)table_tensor(exported, table, "ids", ids)};
    rows.weights = table_tensor(exported, table, "weights", weights);
    if (exported->row_type == TYPE_I8) {
        rows.scales = (const float *)table_tensor(exported, table, "scales", floats);
        rows.offsets = (const float *)table_tensor(exported, table, "offsets", floats);
    }
    return rows;
}

const void *exported_rare_row(const Exported *exported, const TableSpec *table) {
    MappedTensor rare = {.type = exported->manifest->config->embedding.row_type,
                         .rows = table->row.width};
    return table->min_count > 1 ? table_tensor(exported, table, "rare", rare) : NULL;
}
