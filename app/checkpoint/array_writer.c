#include "app/checkpoint/arrays.h"

#include "app/checkpoint/array_types.h"
#include "app/checkpoint/checksum.h"
#include "runtime/base/fail.h"
#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { PIECE_BYTES = 2 << 20, WRITE_BACK_BYTES = 32 << 20 };

typedef struct WrittenArray {
    int64_t offset, bytes, appended;
    FileRecord written;
} WrittenArray;

typedef struct WritePiece {
    int array;
    const char *bytes;
    int64_t offset;
    FileRecord record;
} WritePiece;

struct ArrayWriter {
    char *path, *name;
    hid_t file;
    int descriptor; // -1 while HDF5 has the file
    WrittenArray *arrays;
    WritePiece *pieces;
    int array_count, piece_count;
    int64_t unsynced;
};

static int64_t checked(const ArrayWriter *writer, int64_t result) {
    if (result < 0) {
        fail(EXIT_ERROR, "%s: cannot write: %s", writer->name,
             errno ? strerror(errno) : "HDF5 reports an error");
    }
    return result;
}

ArrayWriter *array_writer_open(const char *path, const char *name) {
    ArrayWriter *writer = NEW(ArrayWriter, 1);
    *writer = (ArrayWriter){.path = text_copy(path), .name = text_copy(name), .descriptor = -1};
    hid_t access = hdf5_access();
    errno = 0;
    writer->file = checked(writer, H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access));
    H5Pclose(access);
    return writer;
}

int array_writer_add(ArrayWriter *writer, const char *name, Type type, int64_t rows,
                     int64_t columns) {
    REQUIRE(writer->descriptor < 0);
    hid_t space =
        H5Screate_simple(columns ? 2 : 1, (hsize_t[]){(hsize_t)rows, (hsize_t)columns}, NULL);
    hid_t element = hdf5_type(type);
    hid_t link = H5Pcreate(H5P_LINK_CREATE), layout = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(link, 1);
    H5Pset_alloc_time(layout, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(layout, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(layout, false);
    errno = 0;
    hid_t set =
        checked(writer, H5Dcreate2(writer->file, name, element, space, link, layout, H5P_DEFAULT));
    WrittenArray array = {.bytes = rows * MAX(columns, 1) * (int64_t)type_size(type)};
    array.offset = array.bytes ? checked(writer, (int64_t)H5Dget_offset(set)) : 0;
    checked(writer, H5Dclose(set));
    H5Pclose(link);
    H5Pclose(layout);
    H5Tclose(element);
    H5Sclose(space);
    writer->arrays = memory_resize(writer->arrays, (size_t)writer->array_count + 1, sizeof array);
    writer->arrays[writer->array_count] = array;
    return writer->array_count++;
}

void array_writer_append(ArrayWriter *writer, int array, const void *bytes, size_t count) {
    WrittenArray *to = &writer->arrays[array];
    REQUIRE(to->appended + (int64_t)count <= to->bytes);
    size_t most = (size_t)writer->piece_count + count / PIECE_BYTES + 1;
    writer->pieces = memory_resize(writer->pieces, most, sizeof(WritePiece));
    for (size_t done = 0; done < count; done += PIECE_BYTES) {
        int64_t size = (int64_t)MIN(count - done, PIECE_BYTES);
        writer->pieces[writer->piece_count++] = (WritePiece){.array = array,
                                                             .bytes = (const char *)bytes + done,
                                                             .offset = to->offset + to->appended,
                                                             .record = {.bytes = size}};
        to->appended += size;
    }
}

void array_writer_flush(ArrayWriter *writer) {
    if (writer->descriptor < 0) {
        errno = 0;
        checked(writer, H5Fclose(writer->file));
        writer->descriptor = (int)checked(writer, file_open(writer->path, O_RDWR));
    }
#pragma omp parallel for schedule(dynamic) if (writer->piece_count > 1)
    for (int i = 0; i < writer->piece_count; i++) {
        WritePiece *piece = &writer->pieces[i];
        size_t count = (size_t)piece->record.bytes;
        piece->record = checksum_of(piece->bytes, count);
        file_write_at(writer->descriptor, writer->name, piece->bytes, count, piece->offset);
    }
    for (int i = 0; i < writer->piece_count; i++) {
        WrittenArray *array = &writer->arrays[writer->pieces[i].array];
        array->written = checksum_join(array->written, writer->pieces[i].record);
        writer->unsynced += writer->pieces[i].record.bytes;
    }
    writer->piece_count = 0;
    // The disk takes this part while the caller prepares the next, and few pages are ever dirty.
    if (writer->unsynced >= WRITE_BACK_BYTES) {
        unsigned flags = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE;
        int result = sync_file_range(writer->descriptor, 0, 0, flags);
        checked(writer, errno == EIO || errno == ENOSPC || errno == EDQUOT ? result : 0);
        writer->unsynced = 0;
    }
    heartbeat_tick();
}

static int compare_offsets(const void *left, const void *right) {
    int64_t a = ((const WrittenArray *)left)->offset, b = ((const WrittenArray *)right)->offset;
    return (a > b) - (a < b);
}

// Adds HDF5's own bytes, from the end of `whole` up to `end`.
static FileRecord join_gap(const ArrayWriter *writer, FileRecord whole, int64_t end) {
    FileRecord gap =
        checksum_of_range(writer->descriptor, writer->name, whole.bytes, end - whole.bytes);
    return checksum_join(whole, gap);
}

FileRecord array_writer_finish(ArrayWriter *writer) {
    array_writer_flush(writer);
    if (writer->arrays) {
        qsort(writer->arrays, (size_t)writer->array_count, sizeof(WrittenArray), compare_offsets);
    }
    FileRecord whole = {0};
    for (int i = 0; writer->arrays && i < writer->array_count; i++) {
        const WrittenArray *array = &writer->arrays[i];
        REQUIRE(array->written.bytes == array->bytes);
        if (array->bytes > 0) {
            whole = checksum_join(join_gap(writer, whole, array->offset), array->written);
        }
    }
    whole = join_gap(writer, whole, checked(writer, lseek(writer->descriptor, 0, SEEK_END)));
    checked(writer, fsync(writer->descriptor) != 0 && errno != EINVAL ? -1 : 0);
    checked(writer, file_close(writer->descriptor));
    memory_free(writer->path);
    memory_free(writer->name);
    memory_free(writer->arrays);
    memory_free(writer->pieces);
    memory_free(writer);
    return whole;
}
