#include "app/load/tensor_map.h"

#include "runtime/base/files.h"

#include <sys/mman.h>
#include <sys/stat.h>

enum { MOST_HEADER_BYTES = 100 << 20 }; // the format's own limit

void fail_damaged_export(const char *path, const char *format, ...) {
    FORMAT_INTO(cause, format);
    fail(EXIT_INPUT, "%s: the export is damaged: %s", path, cause);
}

static const char *const type_names[] = {
    [TYPE_F32] = "F32", [TYPE_BF16] = "BF16", [TYPE_F16] = "F16",
    [TYPE_I8] = "I8",   [TYPE_I64] = "U64",   [TYPE_U8] = "U8"};

const char *tensor_type_name(Type type) {
    return type_names[type];
}

static bool type_named(const char *name, Type *type) {
    for (int i = 0; i < COUNT_OF(type_names); i++) {
        if (type_names[i] && text_equals(type_names[i], name)) {
            *type = (Type)i;
            return true;
        }
    }
    return false;
}

TensorMap tensor_map_of(const char *bytes, size_t size, const char *path) {
    uint64_t length = UINT64_MAX;
    if (size >= sizeof length) {
        memcpy(&length, bytes, sizeof length);
    }
    if (length > MOST_HEADER_BYTES || length > size - sizeof length) {
        fail_damaged_export(path, "the file is cut short, or is not safetensors");
    }
    AUTO(text_free) Text text = {0};
    text_add_bytes(&text, bytes + sizeof length, length);
    TensorMap map = {.path = text_copy(path),
                     .bytes = bytes,
                     .size = size,
                     .header = length ? json_parse(text.chars, length) : NULL,
                     .data_start = sizeof length + length};
    if (!json_is_map(map.header)) {
        fail_damaged_export(path, "its header is not valid JSON");
    }
    return map;
}

static void unmap(void *bytes, void *size) {
    munmap(bytes, *(const size_t *)size);
}

TensorMap tensor_map_open(const char *path) {
    if (file_is_absent(path)) {
        fail_damaged_export(path, "the file is missing");
    }
    struct stat status;
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size == 0)) {
        fail_damaged_export(path, S_ISREG(status.st_mode) ? "the file is empty"
                                                          : "this is not a regular file");
    }
    int descriptor = file_open_input(path);
    if (fstat(descriptor, &status) != 0) {
        file_fail_to_read(path);
    }
    size_t size = (size_t)status.st_size;
    char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (bytes == MAP_FAILED) {
        file_fail_to_read(path);
    }
    scope_hold(scope_current(), unmap, bytes, memory_copy(&size, sizeof size));
    file_close(descriptor);
    return tensor_map_of(bytes, size, path);
}

// An item of a list of sizes, or -1.
static int64_t size_at(const Json *list, int index) {
    double size = json_as_number(json_at(list, index));
    return size >= 0 && size < 0x1p53 && size == floor(size) ? (int64_t)size : -1;
}

static MappedTensor find(const TensorMap *map, const char *name) {
    AUTO_FREE char *key = text_as_utf8(name);
    const Json *entry = json_get(map->header, key);
    if (!entry) {
        return (MappedTensor){0};
    }
    const Json *shape = json_get(entry, "shape"), *offsets = json_get(entry, "data_offsets");
    const char *type = json_as_text(json_get(entry, "dtype"));
    MappedTensor tensor = {.rows = size_at(shape, 0),
                           .columns = json_count(shape) == 1 ? 0 : size_at(shape, 1)};
    int64_t begin = size_at(offsets, 0), end = size_at(offsets, 1);
    if (!type || !type_named(type, &tensor.type) || json_count(shape) > 2 || tensor.rows < 0 ||
        tensor.columns < json_count(shape) - 1 || begin < 0 ||
        (double)(end - begin) !=
            (double)tensor.rows * (double)MAX(tensor.columns, 1) * (double)type_size(tensor.type)) {
        fail_damaged_export(map->path, "the header's entry for %s is not valid", name);
    }
    if ((size_t)end > map->size - map->data_start) {
        fail_damaged_export(map->path, "the file is cut short, within %s", name);
    }
    if ((map->data_start + (size_t)begin) % type_size(tensor.type)) {
        fail_damaged_export(map->path, "%s is not aligned", name);
    }
    tensor.values = map->bytes + map->data_start + begin;
    return tensor;
}

MappedTensor tensor_map_find(const TensorMap *map, const char *owner, const char *leaf) {
    AUTO_FREE char *name = text_format("%s/%s", owner, leaf);
    return find(map, name);
}

const char *tensor_map_get(const TensorMap *map, const char *name, MappedTensor wanted) {
    MappedTensor found = find(map, name);
    if (!found.values) {
        fail_damaged_export(map->path, "it lacks %s", name);
    }
    if (found.type != wanted.type || found.rows != wanted.rows || found.columns != wanted.columns) {
        fail_damaged_export(map->path, "the type or shape of %s is not that which the model needs",
                            name);
    }
    return found.values;
}
