#include "data/arrays/hdf5.h"

#include "runtime/base/fail.h"
#include "runtime/base/files.h"
#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"
#include "runtime/base/units.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MOST_DIRECT_CHUNKS = 8192, // finding a chunk's address takes time in proportion to their number
    MOST_COLUMNS = 1 << 16,
    MOST_STRING_BYTES = 1 << 28, // that are read at once
    STORED_STRING_BYTES = 16,    // in a chunk, for a string of any length
};

static pthread_mutex_t library_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void hdf5_lock(void) {
    pthread_mutex_lock(&library_lock);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

void hdf5_unlock(void) {
    pthread_mutex_unlock(&library_lock);
}

static int64_t checked(int64_t result, const char *name) {
    if (result < 0) {
        hdf5_fail_to_read(name);
    }
    return result;
}

hid_t hdf5_file_access(void) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    return access;
}

hid_t hdf5_value_type(ValueType type) {
    const hid_t types[] = {H5T_STD_I8LE,   H5T_STD_I16LE, H5T_STD_I32LE, H5T_STD_I64LE,
                           H5T_STD_U8LE,   H5T_STD_U16LE, H5T_STD_U32LE, H5T_STD_U64LE,
                           H5T_IEEE_F32LE, H5T_IEEE_F64LE};
    return types[type];
}

Hdf5File hdf5_open(const char *path, const char *name) {
    Hdf5File file = {.descriptor = file_open_input(path), .path = path, .name = name};
    hid_t access = hdf5_file_access();
    file.id = checked(H5Fopen(path, H5F_ACC_RDONLY, access), name);
    H5Pclose(access);
    return file;
}

void hdf5_close(Hdf5File *file) {
    H5Fclose(file->id);
}

bool hdf5_has(const Hdf5File *file, const char *path) {
    return checked(H5Lexists(file->id, path, H5P_DEFAULT), file->name) > 0;
}

bool hdf5_is_group(const Hdf5File *file, const char *path) {
    hid_t id = H5Gopen2(file->id, path, H5P_DEFAULT);
    return id >= 0 && H5Gclose(id) >= 0;
}

hid_t hdf5_try_dataset(hid_t group, const char *path, const char *name) {
    hid_t dataset = H5Dopen2(group, path, H5P_DEFAULT);
    if (dataset < 0 && !hdf5_found_nothing()) {
        hdf5_fail_to_read(name);
    }
    return dataset;
}

static herr_t add_member(hid_t group, const char *name, const H5L_info_t *info, void *names) {
    (void)group, (void)info;
    names_add(names, name);
    return 0;
}

Names hdf5_members(const Hdf5File *file, const char *group) {
    Names names = {0};
    hid_t id = H5Gopen2(file->id, group, H5P_DEFAULT);
    if (id < 0) {
        fail(EXIT_INPUT, "%s: %s must be a group (%s)", file->name, group, hdf5_error());
    }
    checked(H5Literate(id, H5_INDEX_NAME, H5_ITER_INC, NULL, add_member, &names), file->name);
    H5Gclose(id);
    return names;
}

static void read_as(hid_t type, const Array *array, int64_t first, int64_t count, void *values) {
    hsize_t start[2] = {(hsize_t)first, 0}, size[2] = {(hsize_t)count, (hsize_t)array->width};
    hid_t space = H5Dget_space(array->handle);
    hid_t memory = H5Screate_simple(H5Sget_simple_extent_ndims(space), size, NULL);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, size, NULL);
    checked(H5Dread(array->handle, type, memory, space, H5P_DEFAULT, values), array->name);
    H5Sclose(memory);
    H5Sclose(space);
}

static void read_through_library(const Array *array, int64_t first, int64_t count, void *values) {
    hdf5_lock();
    read_as(hdf5_value_type(array->type), array, first, count, values);
    hdf5_unlock();
}

static void release_dataset(Array *array) {
    hdf5_lock();
    H5Dclose(array->handle);
    hdf5_unlock();
}

// Picks the stored type, and returns true; or else one that holds all its values.
static bool choose_type(Array *array) {
    hid_t stored = checked(H5Dget_type(array->handle), array->name);
    hid_t base = H5Tget_class(stored) == H5T_ENUM ? H5Tget_super(stored) : H5Tcopy(stored);
    H5T_class_t kind = H5Tget_class(base);
    if (kind != H5T_INTEGER && kind != H5T_FLOAT) {
        fail(EXIT_INPUT, "%s must hold numbers, not %s", array->name,
             kind == H5T_STRING ? "text" : "records or lists");
    }
    array->type = kind == H5T_FLOAT                   ? VALUE_F64
                  : H5Tget_sign(base) == H5T_SGN_NONE ? VALUE_U64
                                                      : VALUE_I64;
    size_t exponent, mantissa, unused;
    bool native = false;
    if (kind == H5T_FLOAT) {
        H5Tget_fields(base, &unused, &unused, &exponent, &unused, &mantissa);
        array->float_bits = (int)mantissa + 1;
    }
    for (ValueType type = VALUE_I8; !native && type <= VALUE_F64; type++) {
        native = H5Tequal(base, hdf5_value_type(type)) > 0;
        array->type = native ? type : array->type;
    }
    H5Tclose(base);
    H5Tclose(stored);
    return native;
}

// Whether addresses that the library gives for the dataset are offsets in this very file.
static bool lies_plainly(const Hdf5File *file, hid_t dataset, hid_t creation) {
    char path[4096] = "";
    hsize_t user_block = 0;
    hid_t file_creation = H5Fget_create_plist(file->id);
    H5Pget_userblock(file_creation, &user_block);
    H5Pclose(file_creation);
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
    hid_t creation = checked(H5Dget_create_plist(dataset), name);
    hid_t space = checked(H5Dget_space(dataset), name);
    hsize_t shape[2] = {1, 1}, chunk[2] = {1, 1}, stored = H5Dget_storage_size(dataset), wanted = 1;
    H5Sget_simple_extent_dims(space, shape, NULL);
    if (H5Pget_layout(creation) == H5D_VIRTUAL) {
        fail(EXIT_INPUT, "%s is a virtual dataset; list the files that it joins", name);
    }
    if (H5Pget_layout(creation) == H5D_CHUNKED) {
        checked(H5Pget_chunk(creation, 2, chunk), name);
        check_filters(creation, name);
        checked(H5Dget_num_chunks(dataset, space, &stored), name);
        for (int d = 0; d < 2; d++) {
            wanted *= (hsize_t)divide_up((int64_t)shape[d], (int64_t)MAX(chunk[d], 1));
        }
    }
    if (stored < wanted && shape[0] > 0 && shape[1] > 0) {
        fail(EXIT_INPUT, "%s has parts that were never written, and would read as zeros", name);
    }
    H5Sclose(space);
    H5Pclose(creation);
}

// Where rows may grow wider, the library's addresses by coordinate are those of other chunks.
static void locate_chunks(Array *array, hid_t creation, hid_t space, bool direct) {
    hsize_t shape[2] = {1, 1}, most[2] = {1, 1};
    checked(H5Pget_chunk(creation, 2, shape), array->name);
    H5Sget_simple_extent_dims(space, NULL, most);
    array->chunk_rows = (int64_t)MAX(shape[0], 1);
    int64_t chunks = divide_up(array->rows, array->chunk_rows);
    if (!direct || (int64_t)shape[1] != array->width || most[1] != shape[1] ||
        chunks > MOST_DIRECT_CHUNKS) {
        return;
    }
    array->offsets = NEW(int64_t, chunks);
    for (int64_t c = 0; c < chunks; c++) {
        hsize_t corner[2] = {(hsize_t)(c * array->chunk_rows), 0}, bytes;
        haddr_t address = HADDR_UNDEF;
        unsigned mask;
        checked(H5Dget_chunk_info_by_coord(array->handle, corner, &mask, &address, &bytes),
                array->name);
        array->offsets[c] = checked(address > INT64_MAX / 2 ? -1 : (int64_t)address, array->name);
    }
}

static void locate(Array *array, const Hdf5File *file, hid_t space, bool native) {
    hid_t creation = checked(H5Dget_create_plist(array->handle), array->name);
    bool direct = native && lies_plainly(file, array->handle, creation);
    H5D_layout_t layout = H5Pget_layout(creation);
    hdf5_require_readable(array->handle, array->name);
    if (layout == H5D_CHUNKED) {
        locate_chunks(array, creation, space, direct);
    } else if (layout == H5D_CONTIGUOUS && direct) {
        int64_t offset = checked((int64_t)H5Dget_offset(array->handle), array->name);
        array->offsets = memory_copy(&offset, sizeof offset);
    }
    H5Pclose(creation);
}

// Rows are read nearly in order, so a cache of three bands of chunks unpacks each chunk once.
static void reopen_with_cache(Array *array, const Hdf5File *file, const char *path) {
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    hid_t type = checked(H5Dget_type(array->handle), array->name);
    size_t value_bytes = H5Tis_variable_str(type) > 0 ? STORED_STRING_BYTES : H5Tget_size(type);
    H5Pset_chunk_cache(access, 10007, 3 * (size_t)(array->chunk_rows * array->width) * value_bytes,
                       0);
    H5Tclose(type);
    H5Dclose(array->handle);
    array->handle = checked(H5Dopen2(file->id, path, access), array->name);
    H5Pclose(access);
}

static Array open_array(const Hdf5File *file, const char *path, bool text) {
    Array array = {.name = text_format("%s: %s", file->name, path),
                   .descriptor = file->descriptor,
                   .handle = hdf5_try_dataset(file->id, path, file->name),
                   .read = read_through_library,
                   .release = release_dataset};
    if (array.handle < 0) {
        fail(EXIT_INPUT, "%s is missing, or not a dataset", array.name);
    }
    hid_t space = checked(H5Dget_space(array.handle), array.name);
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
    H5Sclose(space);
    if (array.offsets) {
        H5Dclose(array.handle);
        array.release = NULL;
    } else {
        reopen_with_cache(&array, file, path);
    }
    return array;
}

Array hdf5_array(const Hdf5File *file, const char *path) {
    return open_array(file, path, false);
}

bool hdf5_holds_text(const Hdf5File *file, const char *path) {
    hid_t dataset = hdf5_try_dataset(file->id, path, file->name);
    if (dataset < 0) {
        return false;
    }
    hid_t type = checked(H5Dget_type(dataset), file->name);
    bool text = H5Tget_class(type) == H5T_STRING;
    H5Tclose(type);
    H5Dclose(dataset);
    return text;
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

// Adds strings as the library read them, and frees them.
static void take_strings(hid_t type, char *values, int64_t count, Names *names) {
    bool variable = H5Tis_variable_str(type) > 0;
    size_t size = string_bytes(type);
    for (int64_t i = 0; i < count; i++) {
        char *held = variable ? ((char **)values)[i] : NULL;
        char *name = variable ? text_copy(held ? held : "")
                              : text_format("%.*s", (int)size, values + i * size);
        names_add(names, name);
        memory_free(name);
        H5free_memory(held);
    }
    memory_free(values);
}

Names hdf5_read_texts(const Array *array, int64_t first, int64_t count) {
    hid_t type = checked(H5Dget_type(array->handle), array->name);
    if (!strings_fit(type, count * array->width)) {
        fail(EXIT_INPUT, "%s pads its text to %s a value; save it with a variable length",
             array->name, text_bytes((double)string_bytes(type)).chars);
    }
    char *values = memory_alloc((size_t)(count * array->width), string_bytes(type));
    read_as(type, array, first, count, values);
    Names texts = {0};
    take_strings(type, values, count * array->width, &texts);
    H5Tclose(type);
    return texts;
}

bool hdf5_read_names(const Hdf5File *file, const char *attribute, Names *names) {
    if (checked(H5Aexists(file->id, attribute), file->name) == 0) {
        return false;
    }
    hid_t id = checked(H5Aopen(file->id, attribute, H5P_DEFAULT), file->name);
    hid_t type = H5Aget_type(id), space = H5Aget_space(id);
    int64_t count = H5Sget_simple_extent_npoints(space);
    if (count > 0 && (H5Tget_class(type) != H5T_STRING || !strings_fit(type, count))) {
        fail(EXIT_INPUT, "%s: the attribute '%s' must be a list of names", file->name, attribute);
    }
    char *values = memory_alloc((size_t)count, string_bytes(type));
    checked(count > 0 ? H5Aread(id, type, values) : 0, file->name);
    take_strings(type, values, count, names);
    H5Sclose(space);
    H5Tclose(type);
    H5Aclose(id);
    return true;
}

int64_t hdf5_read_integer(const Hdf5File *file, const char *attribute, int64_t otherwise) {
    if (checked(H5Aexists(file->id, attribute), file->name) == 0) {
        return otherwise;
    }
    hid_t id = checked(H5Aopen(file->id, attribute, H5P_DEFAULT), file->name);
    hid_t space = H5Aget_space(id);
    int64_t value;
    if (H5Sget_simple_extent_npoints(space) != 1 || H5Aread(id, H5T_NATIVE_INT64, &value) < 0) {
        fail(EXIT_INPUT, "%s: the attribute '%s' must be one whole number", file->name, attribute);
    }
    H5Sclose(space);
    H5Aclose(id);
    return value;
}
