#include "data/hdf5/output.h"

#include "data/hdf5/library.h"
#include "runtime/base/cleanup.h"
#include "runtime/base/files.h"

static int64_t checked(const OutputFile *file, int64_t result) {
    return hdf5_check_write(result, file->partial.target);
}

// Without times, equal data gives equal files.
static hid_t creation_list(hid_t kind) {
    hid_t creation = hdf5_temporary(H5Pcreate(kind));
    H5Pset_obj_track_times(creation, false);
    return creation;
}

// A dataset that has its place in the file at once, and that the library never fills.
static hid_t unfilled_dataset(void) {
    hid_t creation = creation_list(H5P_DATASET_CREATE);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    return creation;
}

// HDF5 would make a partial file again if a signal had just removed it.
static hid_t create_file(const char *path, hid_t creation, hid_t access) {
    cleanup_hold_off();
    hid_t id = H5Fcreate(path, H5F_ACC_TRUNC, creation, access);
    fail_pop();
    return hdf5_hold(id);
}

Hdf5File hdf5_layout_begin(const char *path, const char *name) {
    HDF5_LOCKED;
    hid_t id = create_file(path, H5P_DEFAULT, hdf5_file_access());
    return (Hdf5File){
        .id = hdf5_check_write(id, name), .descriptor = -1, .path = path, .name = name};
}

int64_t hdf5_layout_add(const Hdf5File *file, const char *path, Type type, int64_t rows,
                        int64_t columns) {
    HDF5_LOCKED;
    hsize_t shape[2] = {(hsize_t)rows, (hsize_t)columns};
    hid_t space = hdf5_temporary(H5Screate_simple(columns ? 2 : 1, shape, NULL));
    hid_t link = hdf5_temporary(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(link, 1);
    hid_t dataset = hdf5_temporary(
        H5Dcreate2(file->id, path, hdf5_type(type), space, link, unfilled_dataset(), H5P_DEFAULT));
    hdf5_check_write(dataset, file->name);
    return rows ? hdf5_check_write((int64_t)H5Dget_offset(dataset), file->name) : 0;
}

void hdf5_layout_finish(const Hdf5File *file) {
    HDF5_LOCKED;
    hdf5_check_write(hdf5_release(file->id), file->name);
}

OutputFile output_begin(const char *path) {
    OutputFile file = {.partial = partial_file(path)};
    HDF5_LOCKED;
    hid_t access = hdf5_file_access(), creation = creation_list(H5P_FILE_CREATE);
    // Version 1.8 has checksums on its metadata, and attributes of any size.
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    file.id = checked(&file, create_file(file.partial.path, creation, access));
    return file;
}

static void close_file(OutputFile *file) {
    HDF5_LOCKED;
    checked(file, H5Fflush(file->id, H5F_SCOPE_LOCAL));
    checked(file, hdf5_release(file->id));
}

void output_commit(OutputFile *file) {
    close_file(file);
    partial_commit(&file->partial);
}

static void write_attribute(OutputFile *file, const char *name, hid_t type, hid_t space,
                            const void *values) {
    hid_t id = checked(
        file, hdf5_temporary(H5Acreate2(file->id, name, type, space, H5P_DEFAULT, H5P_DEFAULT)));
    checked(file, H5Awrite(id, type, values));
}

// Strings of fixed length lie in the metadata, where checksums cover them.
void output_names(OutputFile *file, const char *attribute, const Names *names) {
    if (names->count == 0) {
        return;
    }
    size_t size = 1;
    for (int i = 0; i < names->count; i++) {
        size = MAX(size, strlen(names->items[i]) + 1);
    }
    AUTO_FREE char *values = memory_alloc((size_t)names->count, size);
    for (int i = 0; i < names->count; i++) {
        memcpy(values + i * size, names->items[i], strlen(names->items[i]) + 1);
    }
    HDF5_LOCKED;
    hid_t type = hdf5_temporary(H5Tcopy(H5T_C_S1));
    hsize_t count = (hsize_t)names->count;
    H5Tset_size(type, size);
    H5Tset_cset(type, H5T_CSET_UTF8);
    write_attribute(file, attribute, type, hdf5_temporary(H5Screate_simple(1, &count, NULL)),
                    values);
}

void output_integer(OutputFile *file, const char *attribute, int64_t value) {
    HDF5_LOCKED;
    write_attribute(file, attribute, H5T_STD_I64LE, hdf5_temporary(H5Screate(H5S_SCALAR)), &value);
}

// Groups are made one by one, since those that the library makes on the way record their times.
static void make_groups(OutputFile *file, const char *path) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        HDF5_LOCKED;
        char *group = text_format("%.*s", (int)(slash - path), path);
        if (H5Lexists(file->id, group, H5P_DEFAULT) <= 0) {
            hid_t creation = creation_list(H5P_GROUP_CREATE);
            checked(file, hdf5_temporary(
                              H5Gcreate2(file->id, group, H5P_DEFAULT, creation, H5P_DEFAULT)));
        }
    }
}

static OutputArray create(OutputFile *file, const char *path, Type type, int width,
                          int64_t chunk_rows) {
    OutputArray output = {.file = file, .path = text_copy(path), .rank = width ? 2 : 1};
    output.array = (Array){.name = file->partial.target,
                           .descriptor = file->partial.descriptor,
                           .type = type,
                           .width = MAX(width, 1),
                           .chunk_rows = chunk_rows};
    hsize_t empty[2] = {0, (hsize_t)width}, most[2] = {H5S_UNLIMITED, (hsize_t)width};
    hsize_t chunk[2] = {(hsize_t)chunk_rows, (hsize_t)width};
    HDF5_LOCKED;
    make_groups(file, path);
    hid_t space = hdf5_temporary(H5Screate_simple(output.rank, empty, most));
    hid_t creation = unfilled_dataset();
    H5Pset_chunk(creation, output.rank, chunk);
    output.array.handle = checked(file, hdf5_hold(H5Dcreate2(file->id, path, hdf5_type(type), space,
                                                             H5P_DEFAULT, creation, H5P_DEFAULT)));
    return output;
}

// About 32 chunks, so that the last wastes little; of 32 MiB at most, unless that makes thousands.
OutputArray output_array(OutputFile *file, const char *path, Type type, int width,
                         int64_t expected_rows) {
    int64_t row_bytes = (int64_t)type_size(type) * MAX(width, 1);
    int64_t rows = MAX(MIN(divide_up(expected_rows, 32), (32 << 20) / row_bytes), 64);
    rows = MIN(MAX(rows, expected_rows / 1024), (1 << 30) / row_bytes);
    return create(file, path, type, width, rows);
}

// The extent only ever grows: shrinking would make the library read and rewrite the last chunk.
static void set_extent(OutputArray *output) {
    Array *array = &output->array;
    int64_t chunks = divide_up(array->rows, array->chunk_rows);
    hsize_t size[2] = {(hsize_t)array->rows, (hsize_t)array->width};
    array->offsets = memory_resize(array->offsets, (size_t)chunks, sizeof(int64_t));
    HDF5_LOCKED;
    checked(output->file, H5Dset_extent(array->handle, size));
    for (; output->chunks < chunks; output->chunks++) {
        array->offsets[output->chunks] = checked(
            output->file, hdf5_chunk_offset(array->handle, output->chunks * array->chunk_rows));
    }
}

void output_write(OutputArray *output, int64_t first, int64_t count, const void *values) {
    Array *array = &output->array;
    array->rows = MAX(array->rows, first + count);
    if (array->rows > output->chunks * array->chunk_rows) {
        set_extent(output);
    }
    int64_t row_bytes = (int64_t)array_row_bytes(array);
    for (int64_t done = 0, take, offset; done < count; done += take) {
        take = array_locate(array, first + done, count - done, &offset);
        file_write_at(array->descriptor, array->name, (const char *)values + done * row_bytes,
                      (size_t)(take * row_bytes), offset);
    }
}

// The dataset lives on until it is closed.
static void unlink_dataset(OutputFile *file, const char *path) {
    HDF5_LOCKED;
    checked(file, H5Ldelete(file->id, path, H5P_DEFAULT));
}

void output_widen(OutputArray *output) {
    const Array *old = &output->array;
    unlink_dataset(output->file, output->path);
    OutputArray wide = create(output->file, output->path, TYPE_U64,
                              output->rank == 2 ? old->width : 0, old->chunk_rows);
    int64_t step = MAX((1 << 17) / old->width, 1);
    AUTO_FREE void *values = memory_alloc((size_t)step, array_row_bytes(old));
    AUTO_FREE uint64_t *ids = NEW(uint64_t, step * old->width);
    for (int64_t first = 0; first < old->rows; first += step) {
        int64_t count = MIN(step, old->rows - first);
        array_read(old, first, count, values);
        values_to_ids(
            (ValueBlock){
                .from = values, .type = old->type, .rows = 1, .columns = count * old->width},
            ids, 0, NULL);
        output_write(&wide, first, count, ids);
    }
    output_close(output);
    *output = wide;
}

void output_close(OutputArray *output) {
    if (output->path) {
        HDF5_LOCKED;
        set_extent(output);
        checked(output->file, hdf5_release(output->array.handle));
    }
}
