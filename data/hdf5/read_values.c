// Reads what is copied out whole: strings, and the root's attributes.
#include "data/hdf5/library.h"

enum { MOST_STRING_BYTES = 1 << 28 }; // that are read at once

static size_t string_bytes(hid_t type) {
    return H5Tis_variable_str(type) > 0 ? sizeof(char *) : H5Tget_size(type);
}

static bool strings_fit(hid_t type, int64_t count) {
    return (double)count * (double)string_bytes(type) <= MOST_STRING_BYTES;
}

// Strings of variable length, in the library's memory.
typedef struct LibraryStrings {
    char **items;
    int64_t count;
} LibraryStrings;

static void free_strings(void *context) {
    const LibraryStrings *strings = context;
    for (int64_t i = 0; i < strings->count; i++) {
        H5free_memory(strings->items[i]);
    }
}

// Adds strings as the library read them, and frees them.
static void take_strings(hid_t type, char *values, int64_t count, Names *names) {
    LibraryStrings strings = {.items = (char **)values,
                              .count = H5Tis_variable_str(type) > 0 ? count : 0};
    size_t size = string_bytes(type);
    fail_push(free_strings, &strings);
    for (int64_t i = 0; i < count; i++) {
        const char *string = strings.count ? strings.items[i] : values + i * size;
        size_t length = string ? strnlen(string, strings.count ? SIZE_MAX / 2 : size) : 0;
        *APPEND(names->items, names->count) =
            memcpy(NEW(char, length + 1), string ? string : "", length);
    }
    fail_pop();
    memory_free(values);
}

Names hdf5_read_texts(const Array *array, int64_t first, int64_t count) {
    HDF5_LOCKED;
    hid_t type = hdf5_check_read(hdf5_temporary(H5Dget_type(array->handle)), array->name);
    if (!strings_fit(type, count * array->width)) {
        fail(EXIT_INPUT, "%s pads its text to %s a value; save it with a variable length",
             array->name, text_bytes((double)string_bytes(type)).chars);
    }
    char *values = memory_alloc((size_t)(count * array->width), string_bytes(type));
    hdf5_read_rows(type, array, first, count, values);
    Names texts = {0};
    take_strings(type, values, count * array->width, &texts);
    return texts;
}

bool hdf5_has_attribute(const Hdf5File *file, const char *attribute) {
    HDF5_LOCKED;
    return H5Aexists(file->id, attribute) > 0;
}

bool hdf5_read_names(const Hdf5File *file, const char *attribute, Names *names) {
    HDF5_LOCKED;
    if (hdf5_check_read(H5Aexists(file->id, attribute), file->name) == 0) {
        return false;
    }
    hid_t id =
        hdf5_check_read(hdf5_temporary(H5Aopen(file->id, attribute, H5P_DEFAULT)), file->name);
    hid_t type = hdf5_temporary(H5Aget_type(id)), space = hdf5_temporary(H5Aget_space(id));
    int64_t count = H5Sget_simple_extent_npoints(space);
    if (count > 0 && (H5Tget_class(type) != H5T_STRING || !strings_fit(type, count))) {
        fail(EXIT_INPUT, "%s: the attribute '%s' must be a list of names", file->name, attribute);
    }
    char *values = memory_alloc((size_t)count, string_bytes(type));
    hdf5_check_read(count > 0 ? H5Aread(id, type, values) : 0, file->name);
    take_strings(type, values, count, names);
    return true;
}

int64_t hdf5_read_integer(const Hdf5File *file, const char *attribute, int64_t otherwise) {
    HDF5_LOCKED;
    if (hdf5_check_read(H5Aexists(file->id, attribute), file->name) == 0) {
        return otherwise;
    }
    hid_t id =
        hdf5_check_read(hdf5_temporary(H5Aopen(file->id, attribute, H5P_DEFAULT)), file->name);
    hid_t space = hdf5_temporary(H5Aget_space(id));
    int64_t value;
    if (H5Sget_simple_extent_npoints(space) != 1 || H5Aread(id, H5T_NATIVE_INT64, &value) < 0) {
        fail(EXIT_INPUT, "%s: the attribute '%s' must be one whole number", file->name, attribute);
    }
    return value;
}
