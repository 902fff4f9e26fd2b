#include "app/export/safetensors.h"

#include "app/load/tensor_map.h"
#include "runtime/base/files.h"

#define HEADER_START "{\"__metadata__\":{\"format\":\"pt\"}"

static size_t bytes_of(const FileTensor *tensor, int64_t rows) {
    return (size_t)(rows * MAX(tensor->columns, 1)) * type_size(tensor->type);
}

static Json *describe(const FileTensor *tensor, int64_t end) {
    Json *shape = json_push(json_list(), json_integer(tensor->rows));
    Json *offsets = json_push(json_list(), json_integer(tensor->place));
    return JSON_MAP(
        {"dtype", json_text(tensor_type_name(tensor->type))},
        {"shape", tensor->columns ? json_push(shape, json_integer(tensor->columns)) : shape},
        {"data_offsets", json_push(offsets, json_integer(end))});
}

FileTensor *tensor_file_declare(TensorFile *file, FileTensor tensor) {
    FileTensor **last = APPEND(file->tensors, file->count);
    return *last = memory_copy(&tensor, sizeof tensor);
}

void tensor_file_begin(const TensorFile *file) {
    Json *entries = JSON_MAP({"__metadata__", JSON_MAP({"format", json_text("pt")})});
    int64_t end = 0;
    for (size_t size = sizeof(uint64_t); size > 0; size /= 2) {
        for (int i = 0; i < file->count; i++) {
            FileTensor *tensor = file->tensors[i];
            if (type_size(tensor->type) == size) {
                tensor->place = end;
                end += (int64_t)bytes_of(tensor, tensor->rows);
                json_set(entries, tensor->name, describe(tensor, end));
            }
        }
    }
    Text header = {0};
    text_add(&header, "%s", json_compact(entries));
    text_add(&header, "%*s", (int)(-header.length % 8), "");

    uint64_t length = header.length;
    file_write_at(file->descriptor, file->name, &length, sizeof length, 0);
    file_write_at(file->descriptor, file->name, header.chars, length, sizeof length);
    for (int i = 0; i < file->count; i++) {
        file->tensors[i]->place += (int64_t)(sizeof length + length);
    }
}

void tensor_file_append(const TensorFile *file, FileTensor *tensor, const void *values,
                        int64_t rows) {
    size_t bytes = bytes_of(tensor, rows);
    file_write_at(file->descriptor, file->name, values, bytes, tensor->place);
    tensor->place += (int64_t)bytes;
}

// Other programs begin their headers alike, but not with a table's ids.
bool tensor_file_begins_with(const char *path, const void *leaf) {
    AUTO(text_free) Text start = file_read_start(path, 1 << 16);
    const char *header = start.chars + sizeof(uint64_t);
    AUTO_FREE char *entry = text_format("/%s\":{\"dtype\":\"U64\"", (const char *)leaf);
    const char *ids = strstr(header, entry);
    return text_starts_with(header, HEADER_START) && ids && ids < strstr(header, "\"shape\":[");
}
