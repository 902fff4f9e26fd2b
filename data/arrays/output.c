#include "data/arrays/output.h"

#include "runtime/base/fail.h"
#include "runtime/base/files.h"
#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"

#include <stdlib.h>

static int64_t checked(const OutputFile *file, int64_t result) {
    if (result < 0) {
        fail(EXIT_ERROR, "%s: cannot write: %s", file->partial.target, hdf5_error());
    }
    return result;
}

OutputFile output_begin(const char *path) {
    OutputFile file = {.partial = partial_file(path)};
    hdf5_lock();
    hid_t access = hdf5_file_access(), creation = H5Pcreate(H5P_FILE_CREATE);
    // Version 1.8 has checksums on its metadata, and attributes of any size.
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    H5Pset_obj_track_times(creation, false);
    file.id = checked(&file, H5Fcreate(file.partial.path, H5F_ACC_TRUNC, creation, access));
    H5Pclose(creation);
    H5Pclose(access);
    hdf5_unlock();
    return file;
}

void output_commit(OutputFile *file) {
    hdf5_lock();
    checked(file, H5Fflush(file->id, H5F_SCOPE_LOCAL));
    checked(file, H5Fclose(file->id));
    hdf5_unlock();
    partial_commit(&file->partial);
}

static void write_attribute(OutputFile *file, const char *name, hid_t type, hid_t space,
                            const void *values) {
    hid_t id = checked(file, H5Acreate2(file->id, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    checked(file, H5Awrite(id, type, values));
    H5Aclose(id);
    H5Sclose(space);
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
    char *values = memory_alloc((size_t)names->count, size);
    for (int i = 0; i < names->count; i++) {
        memcpy(values + i * size, names->items[i], strlen(names->items[i]) + 1);
    }
    hdf5_lock();
    hid_t type = H5Tcopy(H5T_C_S1);
    hsize_t count = (hsize_t)names->count;
    H5Tset_size(type, size);
    H5Tset_cset(type, H5T_CSET_UTF8);
    write_attribute(file, attribute, type, H5Screate_simple(1, &count, NULL), values);
    H5Tclose(type);
    hdf5_unlock();
    memory_free(values);
}

void output_integer(OutputFile *file, const char *attribute, int64_t value) {
    hdf5_lock();
    write_attribute(file, attribute, H5T_STD_I64LE, H5Screate(H5S_SCALAR), &value);
    hdf5_unlock();
}

// Groups are made one by one, without times, so that equal data gives equal files.
static void make_groups(OutputFile *file, const char *path) {
    hid_t creation = H5Pcreate(H5P_GROUP_CREATE);
    H5Pset_obj_track_times(creation, false);
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char *group = text_format("%.*s", (int)(slash - path), path);
        if (H5Lexists(file->id, group, H5P_DEFAULT) <= 0) {
            H5Gclose(
                checked(file, H5Gcreate2(file->id, group, H5P_DEFAULT, creation, H5P_DEFAULT)));
        }
        memory_free(group);
    }
    H5Pclose(creation);
}

static OutputArray create(OutputFile *file, const char *path, ValueType type, int width,
                          int64_t chunk_rows) {
    OutputArray output = {.path = text_copy(path), .rank = width ? 2 : 1};
    output.array = (Array){.name = text_copy(file->partial.target),
                           .descriptor = file->partial.descriptor,
                           .type = type,
                           .width = MAX(width, 1),
                           .chunk_rows = chunk_rows};
    hsize_t empty[2] = {0, (hsize_t)width}, most[2] = {H5S_UNLIMITED, (hsize_t)width};
    hsize_t chunk[2] = {(hsize_t)chunk_rows, (hsize_t)width};
    hdf5_lock();
    make_groups(file, path);
    hid_t space = H5Screate_simple(output.rank, empty, most);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, output.rank, chunk);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(creation, false);
    output.array.handle = checked(file, H5Dcreate2(file->id, path, hdf5_value_type(type), space,
                                                   H5P_DEFAULT, creation, H5P_DEFAULT));
    H5Pclose(creation);
    H5Sclose(space);
    hdf5_unlock();
    return output;
}

// About 32 chunks, so that the last wastes little; of 32 MiB at most, unless that makes thousands.
OutputArray output_array(OutputFile *file, const char *path, ValueType type, int width,
                         int64_t expected_rows) {
    int64_t row_bytes = (int64_t)value_size(type) * MAX(width, 1);
    int64_t rows = MAX(MIN(divide_up(expected_rows, 32), (32 << 20) / row_bytes), 64);
    rows = MIN(MAX(rows, expected_rows / 1024), (1 << 30) / row_bytes);
    return create(file, path, type, width, rows);
}

// The extent only ever grows: shrinking would make the library read and rewrite the last chunk.
static void set_extent(OutputFile *file, OutputArray *output) {
    Array *array = &output->array;
    int64_t chunks = divide_up(array->rows, array->chunk_rows);
    hsize_t size[2] = {(hsize_t)array->rows, (hsize_t)array->width};
    array->offsets = memory_resize(array->offsets, (size_t)chunks, sizeof(int64_t));
    hdf5_lock();
    checked(file, H5Dset_extent(array->handle, size));
    for (; output->chunks < chunks; output->chunks++) {
        hsize_t corner[2] = {(hsize_t)(output->chunks * array->chunk_rows), 0}, bytes;
        haddr_t address = HADDR_UNDEF;
        unsigned mask;
        checked(file, H5Dget_chunk_info_by_coord(array->handle, corner, &mask, &address, &bytes));
        REQUIRE(address != HADDR_UNDEF);
        array->offsets[output->chunks] = (int64_t)address;
    }
    hdf5_unlock();
}

void output_write(OutputFile *file, OutputArray *output, int64_t first, int64_t count,
                  const void *values) {
    Array *array = &output->array;
    array->rows = MAX(array->rows, first + count);
    if (array->rows > output->chunks * array->chunk_rows) {
        set_extent(file, output);
    }
    int64_t row_bytes = (int64_t)array_row_bytes(array);
    for (int64_t done = 0, take; done < count; done += take) {
        int64_t within = (first + done) % array->chunk_rows;
        take = MIN(count - done, array->chunk_rows - within);
        file_write_at(file->partial.descriptor, file->partial.target,
                      (const char *)values + done * row_bytes, (size_t)(take * row_bytes),
                      array->offsets[(first + done) / array->chunk_rows] + within * row_bytes);
    }
}

void output_widen(OutputFile *file, OutputArray *output) {
    const Array *old = &output->array;
    hdf5_lock();
    checked(file, H5Ldelete(file->id, output->path, H5P_DEFAULT)); // it lives until it is closed
    hdf5_unlock();
    OutputArray wide =
        create(file, output->path, VALUE_U64, output->rank == 2 ? old->width : 0, old->chunk_rows);
    int64_t step = MAX((1 << 17) / old->width, 1);
    void *values = memory_alloc((size_t)step, array_row_bytes(old));
    uint64_t *ids = NEW(uint64_t, step * old->width);
    for (int64_t first = 0; first < old->rows; first += step) {
        int64_t count = MIN(step, old->rows - first);
        array_read(old, first, count, values);
        values_to_ids(
            (ValueBlock){
                .from = values, .type = old->type, .rows = 1, .columns = count * old->width},
            ids, 0, NULL);
        output_write(file, &wide, first, count, ids);
    }
    memory_free(values);
    memory_free(ids);
    output_close(file, output);
    *output = wide;
}

void output_close(OutputFile *file, OutputArray *output) {
    if (!output->path) {
        return;
    }
    set_extent(file, output);
    hdf5_lock();
    checked(file, H5Dclose(output->array.handle));
    hdf5_unlock();
    array_free(&output->array);
    memory_free(output->path);
    *output = (OutputArray){0};
}
