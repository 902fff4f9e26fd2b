#include "app/checkpoint/arrays.h"

#include "app/checkpoint/checksum.h"
#include "data/hdf5/output.h"
#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <omp.h>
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
    Hdf5File file;
    int descriptor; // -1 while HDF5 has the file
    WrittenArray *arrays;
    WritePiece *pieces;
    int array_count, piece_count;
    int64_t unsynced;
};

static int64_t checked(const ArrayWriter *writer, int64_t result) {
    if (result < 0) {
        fail(EXIT_ERROR, "%s: cannot write: %s", writer->file.name, strerror(errno));
    }
    return result;
}

ArrayWriter *array_writer_open(const char *path, const char *name) {
    Scope *scope = scope_open();
    ArrayWriter *writer = NEW(ArrayWriter, 1);
    *writer = (ArrayWriter){.file = hdf5_layout_begin(text_copy(path), text_copy(name)),
                            .descriptor = -1,
                            .arrays = NEW(WrittenArray, 0),
                            .pieces = NEW(WritePiece, 0)};
    scope_close(scope);
    return writer;
}

int array_writer_add(ArrayWriter *writer, const char *name, Type type, int64_t rows,
                     int64_t columns) {
    REQUIRE(writer->descriptor < 0);
    int64_t offset =
        hdf5_layout_add(&writer->file, name, type == TYPE_I64 ? TYPE_U64 : type, rows, columns);
    *APPEND(writer->arrays, writer->array_count) = (WrittenArray){
        .offset = offset, .bytes = rows * MAX(columns, 1) * (int64_t)type_size(type)};
    return writer->array_count - 1;
}

void array_writer_append(ArrayWriter *writer, int array, const void *bytes, size_t count) {
    WrittenArray *to = &writer->arrays[array];
    REQUIRE(to->appended + (int64_t)count <= to->bytes);
    for (size_t done = 0; done < count; done += PIECE_BYTES) {
        int64_t size = (int64_t)MIN(count - done, PIECE_BYTES);
        *APPEND(writer->pieces, writer->piece_count) =
            (WritePiece){.array = array,
                         .bytes = (const char *)bytes + done,
                         .offset = to->offset + to->appended,
                         .record = {.bytes = size}};
        to->appended += size;
    }
}

static void write_piece(void *context, int64_t i) {
    const ArrayWriter *writer = context;
    WritePiece *piece = &writer->pieces[i];
    size_t count = (size_t)piece->record.bytes;
    piece->record = checksum_of(piece->bytes, count);
    file_write_at(writer->descriptor, writer->file.name, piece->bytes, count, piece->offset);
}

void array_writer_flush(ArrayWriter *writer) {
    if (writer->descriptor < 0) {
        hdf5_layout_finish(&writer->file);
        writer->descriptor = (int)checked(writer, file_open(writer->file.path, O_RDWR));
    }
    parallel_for(writer->piece_count, omp_get_max_threads(), write_piece, writer);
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
        checksum_of_range(writer->descriptor, writer->file.name, whole.bytes, end - whole.bytes);
    return checksum_join(whole, gap);
}

FileRecord array_writer_finish(ArrayWriter *writer) {
    array_writer_flush(writer);
    qsort(writer->arrays, (size_t)writer->array_count, sizeof(WrittenArray), compare_offsets);
    FileRecord whole = {0};
    for (int i = 0; i < writer->array_count; i++) {
        const WrittenArray *array = &writer->arrays[i];
        REQUIRE(array->written.bytes == array->bytes);
        if (array->bytes > 0) {
            whole = checksum_join(join_gap(writer, whole, array->offset), array->written);
        }
    }
    whole = join_gap(writer, whole, checked(writer, lseek(writer->descriptor, 0, SEEK_END)));
    checked(writer, fsync(writer->descriptor) != 0 && errno != EINVAL ? -1 : 0);
    checked(writer, file_close(writer->descriptor));
    scope_free(scope_of(writer));
    return whole;
}
