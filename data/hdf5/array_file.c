#include "data/hdf5/array_file.h"

#include "data/hdf5/library.h"
#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"

struct ArrayFile {
    Hdf5File hdf5;
    char path[];
};

ArrayFile *array_file_open(const char *path) {
    ArrayFile *file = memory_alloc(1, sizeof *file + strlen(path) + 1);
    memcpy(file->path, path, strlen(path) + 1);
    file->hdf5 = hdf5_open(file->path, file->path);
    file_close(file->hdf5.descriptor); // only the library reads this file
    file->hdf5.descriptor = -1;
    return file;
}

void array_file_close(ArrayFile *file) {
    if (file) {
        hdf5_close(&file->hdf5);
        memory_free(file);
    }
}

bool array_file_has(ArrayFile *file, const char *name) {
    HDF5_LOCKED;
    return hdf5_temporary(hdf5_try_dataset(&file->hdf5, name)) >= 0;
}

Names array_file_names(ArrayFile *file) {
    HDF5_LOCKED;
    Names links = hdf5_all_links(&file->hdf5), names = {0};
    for (int i = 0; i < links.count; i++) {
        H5L_info_t link;
        hdf5_check_read(H5Lget_info(file->hdf5.id, links.items[i], &link, H5P_DEFAULT), file->path);
        if (link.type == H5L_TYPE_HARD && array_file_has(file, links.items[i])) {
            names_add(&names, links.items[i]);
        }
    }
    names_free(&links);
    return names;
}

static hid_t open_array(ArrayFile *file, const char *name, ArrayShape *shape) {
    hid_t set = hdf5_temporary(hdf5_try_dataset(&file->hdf5, name));
    if (set < 0) {
        fail(EXIT_INPUT, "%s: the array /%s is missing", file->path, name);
    }
    hid_t space = hdf5_temporary(H5Dget_space(set));
    hsize_t sizes[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    if (rank < 1 || rank > 2 || sizes[0] > 1ULL << 40 || sizes[1] > 1ULL << 22 ||
        (rank == 2 && sizes[1] == 0)) {
        fail(EXIT_INPUT, "%s: /%s is not a vector or a matrix of a likely size", file->path, name);
    }
    *shape = (ArrayShape){.rows = (int64_t)sizes[0], .columns = (int64_t)sizes[1]};
    return set;
}

ArrayShape array_file_shape(ArrayFile *file, const char *name) {
    HDF5_LOCKED;
    ArrayShape shape;
    hid_t set = open_array(file, name, &shape);
    AUTO_FREE char *place = text_format("%s: /%s", file->path, name);
    hdf5_require_readable(set, place);
    return shape;
}

static char *describe(ArrayShape shape) {
    return shape.columns
               ? text_format("[%lld x %lld]", (long long)shape.rows, (long long)shape.columns)
               : text_format("[%lld]", (long long)shape.rows);
}

void array_file_expect(ArrayFile *file, const char *name, ArrayShape shape) {
    ArrayShape found = array_file_shape(file, name);
    if (found.rows != shape.rows || found.columns != shape.columns) {
        fail(EXIT_INPUT, "%s: /%s has the shape %s, but this model needs %s", file->path, name,
             describe(found), describe(shape));
    }
}

// The type to ask HDF5 for. It clamps between signed and unsigned, and narrows floats slowly and
// with its own rounding, so it is left to do neither.
static Type choose_type(ArrayFile *file, const char *name, hid_t set, Type type) {
    hid_t stored = hdf5_temporary(H5Dget_type(set));
    bool integers = !type_is_float(type);
    if (H5Tget_class(stored) != (integers ? H5T_INTEGER : H5T_FLOAT)) {
        fail(EXIT_INPUT, "%s: /%s must hold %s", file->path, name,
             integers ? "integers" : "floating-point numbers");
    }
    if (type == TYPE_I64) {
        return H5Tget_sign(stored) == H5T_SGN_NONE ? TYPE_U64 : TYPE_I64;
    }
    return integers || H5Tequal(stored, hdf5_type(type)) > 0 ? type : TYPE_F32;
}

void array_file_read(ArrayFile *file, const char *name, Type type, int64_t first, int64_t count,
                     void *values) {
    HDF5_LOCKED;
    ArrayShape shape;
    Array array = {.name = file->path, .handle = open_array(file, name, &shape)};
    array.width = (int)MAX(shape.columns, 1);
    Type read_as = choose_type(file, name, array.handle, type);
    size_t total = (size_t)(count * array.width);
    AUTO_FREE float *wide = type_size(read_as) != type_size(type) ? NEW(float, total) : NULL;
    if (count > 0) {
        hdf5_read_rows(hdf5_type(read_as), &array, first, count, wide ? wide : values);
    }
    for (size_t i = 0; wide && i < total; i++) {
        typed_store(values, type, i, wide[i]);
    }
    heartbeat_tick();
}
