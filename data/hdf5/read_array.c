// Opens datasets as arrays, which are read without the library wherever their bytes lie plainly.
#include "data/hdf5/library.h"

enum {
    MOST_DIRECT_CHUNKS = 8192, // finding a chunk's address takes time in proportion to their number
    MOST_COLUMNS = 1 << 16,
    STORED_STRING_BYTES = 16, // in a chunk, for a string of any length
};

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
