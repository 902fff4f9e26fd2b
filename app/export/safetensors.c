#include "app/export/safetensors.h"

#include "runtime/base/files.h"
#include "runtime/base/json.h"

#define HEADER_START "{\"__metadata__\":{\"format\":\"pt\"}"

static const char *const type_names[] = {[TYPE_F32] = "F32",
                                         [TYPE_BF16] = "BF16",
                                         [TYPE_F16] = "F16",
                                         [TYPE_I64] = "U64",
                                         [TYPE_U8] = "U8"};

bool tensor_type_named(const char *name, Type *type) {
    for (int i = 0; i < COUNT_OF(type_names); i++) {
        if (type_names[i] && text_equals(type_names[i], name)) {
            *type = (Type)i;
            return true;
        }
    }
    return false;
}

static size_t bytes_of(const FileTensor *tensor, int64_t rows) {
    return (size_t)(rows * MAX(tensor->columns, 1)) * type_size(tensor->type);
}

static Json *describe(const FileTensor *tensor, int64_t end) {
    Json *shape = json_push(json_list(), json_integer(tensor->rows));
    Json *offsets = json_push(json_list(), json_integer(tensor->place));
    return JSON_MAP(
        {"dtype", json_text(type_names[tensor->type])},
        {"shape", tensor->columns ? json_push(shape, json_integer(tensor->columns)) : shape},
        {"data_offsets", json_push(offsets, json_integer(end))});
}

TensorFile tensor_file_begin(int descriptor, const char *name, FileTensor *tensors, int count) {
    Json *entries = JSON_MAP({"__metadata__", JSON_MAP({"format", json_text("pt")})});
    int64_t end = 0;
    for (int i = 0; i < count; i++) {
        tensors[i].place = end;
        end += (int64_t)bytes_of(&tensors[i], tensors[i].rows);
        json_set(entries, tensors[i].name, describe(&tensors[i], end));
    }
    Text header = {0};
    text_add(&header, "%s", json_compact(entries));
    text_add(&header, "%*s", (int)(-header.length % 8), "");

    TensorFile file = {.name = name, .descriptor = descriptor};
    uint64_t length = header.length;
    file_write_at(file.descriptor, name, &length, sizeof length, 0);
    file_write_at(file.descriptor, name, header.chars, length, sizeof length);
    for (int i = 0; i < count; i++) {
        tensors[i].place += (int64_t)(sizeof length + length);
    }

    return file;
}

void tensor_file_append(const TensorFile *file, FileTensor *tensor, const void *values,
                        int64_t rows) {
    size_t bytes = bytes_of(tensor, rows);
    file_write_at(file->descriptor, file->name, values, bytes, tensor->place);
    tensor->place += (int64_t)bytes;
}

// Other programs begin their headers alike, but not with a table's ids.
bool tensor_file_is_export(const char *path, UNUSED const void *context) {
    AUTO(text_free) Text start = file_read_start(path, 1 << 16);
    const char *header = start.chars + sizeof(uint64_t);
    const char *ids = strstr(header, "/ids\":{\"dtype\":\"U64\"");
    return text_starts_with(header, HEADER_START) && ids && ids < strstr(header, "\"shape\":[");
}
