#include "data/hdf5/library.h"

#include "runtime/base/files.h"

#include <limits.h>

enum {
    MOST_DIRECT_CHUNKS = 8192, // finding a chunk's address takes time in proportion to their number
    MOST_COLUMNS = 1 << 16,
    MOST_STRING_BYTES = 1 << 28, // that are read at once
    STORED_STRING_BYTES = 16,    // in a chunk, for a string of any length
};

Hdf5File hdf5_try_open(const char *path) {
    HDF5_LOCKED;
    hid_t id = hdf5_hold(H5Fopen(path, H5F_ACC_RDONLY, hdf5_file_access()));
    return (Hdf5File){.id = id, .descriptor = -1, .path = path, .name = path};
}

Hdf5File hdf5_open(const char *path, const char *name) {
    Hdf5File file = {.descriptor = file_open_input(path), .path = path, .name = name};
    HDF5_LOCKED;
    file.id = hdf5_check_read(hdf5_hold(H5Fopen(path, H5F_ACC_RDONLY, hdf5_file_access())), name);
    return file;
}

void hdf5_leave_to_arrays(const Hdf5File *file) {
    HDF5_LOCKED;
    hdf5_release(file->id);
}

void hdf5_close(const Hdf5File *file) {
    hdf5_leave_to_arrays(file);
    file_close(file->descriptor);
}

bool hdf5_has(const Hdf5File *file, const char *path) {
    HDF5_LOCKED;
    return hdf5_check_read(H5Lexists(file->id, path, H5P_DEFAULT), file->name) > 0;
}

bool hdf5_is_group(const Hdf5File *file, const char *path) {
    HDF5_LOCKED;
    return hdf5_temporary(H5Gopen2(file->id, path, H5P_DEFAULT)) >= 0;
}

typedef struct LinkList {
    Names names;
    const char *next;
    Failure failure;
} LinkList;

static void add_next_link(void *context) {
    LinkList *list = context;
    names_add(&list->names, list->next);
}

// A failure must not jump over the library's frames, so it stops the walk with a result of 1.
static herr_t add_link(UNUSED hid_t group, const char *name, UNUSED const H5L_info_t *info,
                       void *context) {
    LinkList *list = context;
    list->next = name;
    return !fail_trap(add_next_link, list, &list->failure);
}

static Names links_found(const Hdf5File *file, const LinkList *list, herr_t result) {
    if (hdf5_check_read(result, file->name) > 0) {
        fail_with(&list->failure);
    }
    return list->names;
}

Names hdf5_all_links(const Hdf5File *file) {
    LinkList list = {0};
    return links_found(file, &list,
                       H5Lvisit(file->id, H5_INDEX_NAME, H5_ITER_INC, add_link, &list));
}

Names hdf5_members(const Hdf5File *file, const char *group) {
    HDF5_LOCKED;
    LinkList list = {0};
    hid_t id = hdf5_temporary(H5Gopen2(file->id, group, H5P_DEFAULT));
    if (id < 0) {
        fail(EXIT_INPUT, "%s: %s must be a group (%s)", file->name, group, hdf5_error());
    }
    return links_found(file, &list,
                       H5Literate(id, H5_INDEX_NAME, H5_ITER_INC, NULL, add_link, &list));
}

// A link that leads nowhere is left to whoever reads through it.
static void add_linked_files(const Hdf5File *file, const char *name, Names *files) {
    HDF5_LOCKED;
    char path[PATH_MAX] = "";
    H5L_info_t link;
    hid_t object = hdf5_temporary(H5Oopen(file->id, name, H5P_DEFAULT));
    if (H5Lget_info(file->id, name, &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_EXTERNAL &&
        H5Fget_name(object, path, sizeof path) > 0) {
        names_add(files, path);
    }
    hid_t creation = hdf5_temporary(H5Dget_create_plist(object)); // of a dataset only
    for (int i = 0; creation >= 0 && i < H5Pget_external_count(creation); i++) {
        H5Pget_external(creation, (unsigned)i, sizeof path - 1, path, NULL, NULL);
        names_add(files, path);
    }
}

Names hdf5_linked_files(const char *path) {
    HDF5_LOCKED;
    Hdf5File file = hdf5_open(path, path);
    Names links = hdf5_all_links(&file), files = {0};
    for (int i = 0; i < links.count; i++) {
        add_linked_files(&file, links.items[i], &files);
    }
    names_free(&links);
    hdf5_close(&file);
    return files;
}

void hdf5_read_rows(hid_t type, const Array *array, int64_t first, int64_t count, void *values) {
    hsize_t start[2] = {(hsize_t)first, 0}, size[2] = {(hsize_t)count, (hsize_t)array->width};
    hid_t space = hdf5_temporary(H5Dget_space(array->handle));
    hid_t memory = hdf5_temporary(H5Screate_simple(H5Sget_simple_extent_ndims(space), size, NULL));
    hdf5_check_read(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, size, NULL),
                    array->name);
    hdf5_check_read(H5Dread(array->handle, type, memory, space, H5P_DEFAULT, values), array->name);
}

static void read_through_library(const Array *array, int64_t first, int64_t count, void *values) {
    HDF5_LOCKED;
    hdf5_read_rows(hdf5_type(array->type), array, first, count, values);
}

// Picks the stored type, and returns true; or else one that holds all its values.
static bool choose_type(Array *array) {
    hid_t stored = hdf5_check_read(hdf5_temporary(H5Dget_type(array->handle)), array->name);
    hid_t base = H5Tget_class(stored) == H5T_ENUM ? hdf5_temporary(H5Tget_super(stored)) : stored;
    H5T_class_t kind = H5Tget_class(base);
    if (kind != H5T_INTEGER && kind != H5T_FLOAT) {
        fail(EXIT_INPUT, "%s must hold numbers, not %s", array->name,
             kind == H5T_STRING ? "text" : "records or lists");
    }
    array->type = kind == H5T_FLOAT                   ? TYPE_F64
                  : H5Tget_sign(base) == H5T_SGN_NONE ? TYPE_U64
                                                      : TYPE_I64;
    if (kind == H5T_FLOAT) {
        size_t exponent, mantissa, unused;
        H5Tget_fields(base, &unused, &unused, &exponent, &unused, &mantissa);
        array->float_bits = (int)mantissa + 1;
    }
    static const Type types[] = {TYPE_I8,  TYPE_I16, TYPE_I32, TYPE_I64, TYPE_U8,
                                 TYPE_U16, TYPE_U32, TYPE_U64, TYPE_F32, TYPE_F64};
    for (int i = 0; i < COUNT_OF(types); i++) {
        if (H5Tequal(base, hdf5_type(types[i])) > 0) {
            array->type = types[i];
            return true;
        }
    }
    return false;
}

// Whether addresses that the library gives for the dataset are offsets in this very file.
static bool has_plain_offsets(const Hdf5File *file, hid_t dataset, hid_t creation) {
    char path[4096] = "";
    hsize_t user_block = 0;
    hid_t file_creation = hdf5_temporary(H5Fget_create_plist(file->id));
    H5Pget_userblock(file_creation, &user_block);
    H5Fget_name(dataset, path, sizeof path);
    return user_block == 0 && H5Pget_nfilters(creation) == 0 &&
           H5Pget_external_count(creation) == 0 && strcmp(path, file->path) == 0;
}

static void check_filters(hid_t creation, const char *name) {
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char filter_name[64] = "";
        H5Z_filter_t filter = H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL,
                                             sizeof filter_name - 1, filter_name, NULL);
        if (H5Zfilter_avail(filter) <= 0) {
            fail(EXIT_INPUT,
                 "%s is compressed with '%s', which this HDF5 library lacks; save it with gzip or "
                 "without compression",
                 name, filter_name);
        }
    }
}

void hdf5_require_readable(hid_t dataset, const char *name) {
    hid_t creation = hdf5_check_read(hdf5_temporary(H5Dget_create_plist(dataset)), name);
    hid_t space = hdf5_check_read(hdf5_temporary(H5Dget_space(dataset)), name);
    hsize_t shape[2] = {1, 1}, chunk[2] = {1, 1}, stored = H5Dget_storage_size(dataset), wanted = 1;
    H5Sget_simple_extent_dims(space, shape, NULL);
    if (H5Pget_layout(creation) == H5D_VIRTUAL) {
        fail(EXIT_INPUT, "%s is a virtual dataset; list the files that it joins", name);
    }
    if (H5Pget_layout(creation) == H5D_CHUNKED) {
        hdf5_check_read(H5Pget_chunk(creation, 2, chunk), name);
        check_filters(creation, name);
        hdf5_check_read(H5Dget_num_chunks(dataset, space, &stored), name);
        for (int d = 0; d < 2; d++) {
            wanted *= (hsize_t)divide_up((int64_t)shape[d], (int64_t)MAX(chunk[d], 1));
        }
    }
    if (stored < wanted && shape[0] > 0 && shape[1] > 0) {
        fail(EXIT_INPUT, "%s has parts that were never written, and would read as zeros", name);
    }
}

int64_t hdf5_chunk_offset(hid_t dataset, int64_t row) {
    hsize_t corner[2] = {(hsize_t)row, 0}, bytes;
    haddr_t address = HADDR_UNDEF;
    unsigned mask;
    herr_t result = H5Dget_chunk_info_by_coord(dataset, corner, &mask, &address, &bytes);
    return result < 0 || address > INT64_MAX / 2 ? -1 : (int64_t)address;
}

// If the width may grow, the library gives wrong addresses for chunks, so it must read them itself.
static void locate_chunks(Array *array, hid_t creation, hid_t space, bool direct) {
    hsize_t shape[2] = {1, 1}, most[2] = {1, 1};
    hdf5_check_read(H5Pget_chunk(creation, 2, shape), array->name);
    H5Sget_simple_extent_dims(space, NULL, most);
    array->chunk_rows = (int64_t)MAX(shape[0], 1);
    int64_t chunks = divide_up(array->rows, array->chunk_rows);
    if (!direct || (int64_t)shape[1] != array->width || most[1] != shape[1] ||
        chunks > MOST_DIRECT_CHUNKS) {
        return;
    }
    array->offsets = NEW(int64_t, chunks);
    for (int64_t c = 0; c < chunks; c++) {
        array->offsets[c] =
            hdf5_check_read(hdf5_chunk_offset(array->handle, c * array->chunk_rows), array->name);
    }
}

static void locate(Array *array, const Hdf5File *file, hid_t space, bool native) {
    hid_t creation =
        hdf5_check_read(hdf5_temporary(H5Dget_create_plist(array->handle)), array->name);
    bool direct = native && has_plain_offsets(file, array->handle, creation);
    H5D_layout_t layout = H5Pget_layout(creation);
    hdf5_require_readable(array->handle, array->name);
    if (layout == H5D_CHUNKED) {
        locate_chunks(array, creation, space, direct);
    } else if (layout == H5D_CONTIGUOUS && direct) {
        int64_t offset = hdf5_check_read((int64_t)H5Dget_offset(array->handle), array->name);
        array->offsets = memory_copy(&offset, sizeof offset);
    }
}

// Rows are read nearly in order, so a cache of three bands of chunks unpacks each chunk once.
static void reopen_with_cache(Array *array, const Hdf5File *file, const char *path) {
    hid_t access = hdf5_temporary(H5Pcreate(H5P_DATASET_ACCESS));
    hid_t type = hdf5_check_read(hdf5_temporary(H5Dget_type(array->handle)), array->name);
    size_t value_bytes = H5Tis_variable_str(type) > 0 ? STORED_STRING_BYTES : H5Tget_size(type);
    H5Pset_chunk_cache(access, 10007, 3 * (size_t)(array->chunk_rows * array->width) * value_bytes,
                       0);
    hdf5_release(array->handle);
    array->handle = hdf5_check_read(hdf5_hold(H5Dopen2(file->id, path, access)), array->name);
}

static Array open_array(const Hdf5File *file, const char *path, bool text) {
    HDF5_LOCKED;
    Array array = {.name = text_format("%s: %s", file->name, path),
                   .descriptor = file->descriptor,
                   .handle = hdf5_hold(hdf5_try_dataset(file, path)),
                   .read = read_through_library};
    if (array.handle < 0) {
        fail(EXIT_INPUT, "%s is missing, or not a dataset", array.name);
    }
    hid_t space = hdf5_check_read(hdf5_temporary(H5Dget_space(array.handle)), array.name);
    int rank = H5Sget_simple_extent_ndims(space);
    hsize_t shape[2] = {0, 1};
    if (rank != 1 && rank != 2) {
        fail(EXIT_INPUT, "%s has %d dimensions, but must have one or two", array.name, rank);
    }
    H5Sget_simple_extent_dims(space, shape, NULL);
    if (shape[1] > MOST_COLUMNS || shape[0] > (hsize_t)1 << 44) {
        fail(EXIT_INPUT, "%s is %llu by %llu, beyond the limit of 2^44 rows and %d columns",
             array.name, (unsigned long long)shape[0], (unsigned long long)shape[1], MOST_COLUMNS);
    }
    array.rows = (int64_t)shape[0];
    array.width = (int)shape[1];
    array.chunk_rows = MAX(array.rows, 1);
    bool native = !text && choose_type(&array);
    if (array.rows > 0 && array.width > 0) {
        locate(&array, file, space, native);
    }
    if (array.offsets) {
        hdf5_release(array.handle);
    } else {
        reopen_with_cache(&array, file, path);
    }
    return array;
}

Array hdf5_array(const Hdf5File *file, const char *path) {
    return open_array(file, path, false);
}

bool hdf5_holds_text(const Hdf5File *file, const char *path) {
    HDF5_LOCKED;
    hid_t dataset = hdf5_temporary(hdf5_try_dataset(file, path));
    return dataset >= 0 && H5Tget_class(hdf5_check_read(hdf5_temporary(H5Dget_type(dataset)),
                                                        file->name)) == H5T_STRING;
}

Array hdf5_text_array(const Hdf5File *file, const char *path) {
    return open_array(file, path, true);
}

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
