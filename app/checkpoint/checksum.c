#include "app/checkpoint/checksum.h"

#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/parallel.h"

#include <libdeflate.h>
#include <omp.h>
#include <zlib.h>

enum { BLOCK_BYTES = 1 << 20, PIECE_BYTES = 32 << 20 };

FileRecord checksum_of(const void *bytes, size_t count) {
    return (FileRecord){.bytes = (int64_t)count, .crc = libdeflate_crc32(0, bytes, count)};
}

FileRecord checksum_join(FileRecord first, FileRecord second) {
    return (FileRecord){.bytes = first.bytes + second.bytes,
                        .crc = (uint32_t)crc32_combine(first.crc, second.crc, second.bytes)};
}

FileRecord checksum_of_range(int descriptor, const char *path, int64_t offset, int64_t bytes) {
    AUTO_FREE char *block = memory_resize(NULL, (size_t)MIN(bytes, BLOCK_BYTES), 1);
    FileRecord record = {0};
    while (record.bytes < bytes) {
        size_t wanted = (size_t)MIN(bytes - record.bytes, BLOCK_BYTES);
        file_read_at(descriptor, path, block, wanted, offset + record.bytes);
        record.crc = libdeflate_crc32(record.crc, block, wanted);
        record.bytes += (int64_t)wanted;
        heartbeat_tick();
    }
    return record;
}

typedef struct FileRange {
    int file;
    int64_t offset, bytes;
} FileRange;

static FileRange *cut_pieces(const Manifest *manifest, int64_t *count) {
    FileRange *pieces = NEW(FileRange, 0);
    for (int file = 0; file < manifest->file_count; file++) {
        int64_t bytes = manifest->files[file].bytes;
        for (int64_t offset = 0; offset < bytes; offset += PIECE_BYTES) {
            *APPEND(pieces, *count) = (FileRange){
                .file = file, .offset = offset, .bytes = MIN(bytes - offset, PIECE_BYTES)};
        }
    }
    return pieces;
}

typedef struct RangeReading {
    const char *directory;
    const FileRange *ranges;
    int64_t *crcs;
} RangeReading;

static void read_range(void *context, int64_t i) {
    const RangeReading *reading = context;
    const FileRange *range = &reading->ranges[i];
    AUTO_FREE char *path = manifest_file_path(reading->directory, range->file);
    int descriptor = file_open_input(path);
    reading->crcs[i] = checksum_of_range(descriptor, path, range->offset, range->bytes).crc;
    file_close(descriptor);
}

static char *verify_sizes(const char *directory, const Manifest *manifest) {
    char *damage = NULL;
    for (int file = 0; !damage && file < manifest->file_count; file++) {
        AUTO_FREE char *path = manifest_file_path(directory, file);
        int64_t size = file_size(path), expected = manifest->files[file].bytes;
        if (file_is_absent(path)) {
            damage = text_format("%s: the file is missing; the checkpoint is damaged", path);
        } else if (size != expected) {
            damage = text_format("%s: the file is damaged: it has %lld bytes, not %lld", path,
                                 (long long)size, (long long)expected);
        }
    }
    return damage;
}

static char *compare(const char *directory, const Manifest *manifest, const FileRange *pieces,
                     const int64_t *crcs, int64_t count) {
    int64_t i = 0;
    for (int file = 0; file < manifest->file_count; file++) {
        FileRecord whole = {0};
        for (; i < count && pieces[i].file == file; i++) {
            whole = checksum_join(whole,
                                  (FileRecord){.bytes = pieces[i].bytes, .crc = (uint32_t)crcs[i]});
        }
        if (whole.crc != manifest->files[file].crc) {
            AUTO_FREE char *path = manifest_file_path(directory, file);
            return text_format("%s: the file is damaged: its checksum is wrong", path);
        }
    }
    return NULL;
}

char *checksum_verify(const Comm *comm, const char *directory, const Manifest *manifest) {
    int rank = comm->rank, ranks = comm->size;
    char *damage = rank == 0 ? verify_sizes(directory, manifest) : NULL;
    comm_broadcast_text(comm, &damage);
    if (damage) {
        return damage;
    }
    int64_t count = 0;
    FileRange *pieces = cut_pieces(manifest, &count);
    int64_t *crcs = NEW(int64_t, count);
    int64_t first = share_begin(count, rank, ranks);
    parallel_for(
        share_begin(count, rank + 1, ranks) - first, omp_get_max_threads(), read_range,
        &(RangeReading){.directory = directory, .ranges = pieces + first, .crcs = crcs + first});
    comm_all_reduce(comm, crcs, (size_t)count, TYPE_I64, REDUCE_SUM);
    return compare(directory, manifest, pieces, crcs, count);
}
