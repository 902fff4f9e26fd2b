#include "app/checkpoint/arrays.h"

#include "app/checkpoint/array_types.h"
#include "data/arrays/hdf5.h"
#include "runtime/base/fail.h"
#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"

#include <stdlib.h>
#include <unistd.h>

struct ArrayFile {
    char *path;
    hid_t handle;
};

ArrayFile *array_file_open(const char *path) {
    file_close(file_open_input(path));
    hid_t access = hdf5_access();
    hid_t handle = H5Fopen(path, H5F_ACC_RDONLY, access);
    H5Pclose(access);
    if (handle < 0) {
        hdf5_fail_to_read(path);
    }
    ArrayFile *file = NEW(ArrayFile, 1);
    *file = (ArrayFile){.path = text_copy(path), .handle = handle};
    return file;
}

void array_file_close(ArrayFile *file) {
    if (file) {
        H5Fclose(file->handle);
        memory_free(file->path);
        memory_free(file);
    }
}

static herr_t add_hard_link(hid_t group, const char *name, const H5L_info_t *info, void *names) {
    (void)group;
    if (info->type == H5L_TYPE_HARD) {
        names_add(names, name);
    }
    return 0;
}

bool array_file_has(ArrayFile *file, const char *name) {
    hid_t set = hdf5_try_dataset(file->handle, name, file->path);
    return set >= 0 && H5Dclose(set) >= 0;
}

Names array_file_names(ArrayFile *file) {
    Names links = {0}, names = {0};
    if (H5Lvisit(file->handle, H5_INDEX_NAME, H5_ITER_INC, add_hard_link, &links) < 0) {
        hdf5_fail_to_read(file->path);
    }
    for (int i = 0; i < links.count; i++) {
        if (array_file_has(file, links.items[i])) {
            names_add(&names, links.items[i]);
        }
    }
    names_free(&links);
    return names;
}

static hid_t open_array(ArrayFile *file, const char *name, ArrayShape *shape) {
    hid_t set = hdf5_try_dataset(file->handle, name, file->path);
    if (set < 0) {
        fail(EXIT_INPUT, "%s: the array /%s is missing", file->path, name);
    }
    hid_t space = H5Dget_space(set);
    hsize_t sizes[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    H5Sclose(space);
    if (rank < 1 || rank > 2 || sizes[0] > 1ULL << 40 || sizes[1] > 1ULL << 22 ||
        (rank == 2 && sizes[1] == 0)) {
        fail(EXIT_INPUT, "%s: /%s is not a vector or a matrix of a likely size", file->path, name);
    }
    *shape = (ArrayShape){.rows = (int64_t)sizes[0], .columns = (int64_t)sizes[1]};
    return set;
}

ArrayShape array_file_shape(ArrayFile *file, const char *name) {
    ArrayShape shape;
    hid_t set = open_array(file, name, &shape);
    char *place = text_format("%s: /%s", file->path, name);
    hdf5_require_readable(set, place);
    memory_free(place);
    H5Dclose(set);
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
static hid_t choose_type(ArrayFile *file, const char *name, hid_t set, Type type) {
    hid_t stored = H5Dget_type(set), wanted = hdf5_type(type);
    if (H5Tget_class(stored) != (type == TYPE_I64 ? H5T_INTEGER : H5T_FLOAT)) {
        fail(EXIT_INPUT, "%s: /%s must hold %s", file->path, name,
             type == TYPE_I64 ? "integers" : "floating-point numbers");
    }
    if (type == TYPE_I64) {
        H5Tset_sign(wanted, H5Tget_sign(stored));
    } else if (H5Tequal(stored, wanted) <= 0) {
        H5Tclose(wanted);
        wanted = hdf5_type(TYPE_F32);
    }
    H5Tclose(stored);
    return wanted;
}

void array_file_read(ArrayFile *file, const char *name, Type type, int64_t first, int64_t count,
                     void *values) {
    ArrayShape shape;
    hid_t set = open_array(file, name, &shape), element = choose_type(file, name, set, type);
    size_t total = (size_t)(count * MAX(shape.columns, 1));
    float *wide = H5Tget_size(element) != type_size(type) ? NEW(float, total) : NULL;
    hsize_t start[] = {(hsize_t)first, 0}, sizes[] = {(hsize_t)count, (hsize_t)shape.columns};
    hid_t from = H5Dget_space(set), to = H5Screate_simple(shape.columns ? 2 : 1, sizes, NULL);
    if (count > 0 && (H5Sselect_hyperslab(from, H5S_SELECT_SET, start, NULL, sizes, NULL) < 0 ||
                      H5Dread(set, element, to, from, H5P_DEFAULT, wide ? wide : values) < 0)) {
        hdf5_fail_to_read(file->path);
    }
    for (size_t i = 0; wide && i < total; i++) {
        typed_store(values, type, i, wide[i]);
    }
    memory_free(wide);
    H5Sclose(from);
    H5Sclose(to);
    H5Tclose(element);
    H5Dclose(set);
    heartbeat_tick();
}
