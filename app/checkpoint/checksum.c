#include "app/checkpoint/checksum.h"

#include "runtime/files.h"
#include "runtime/memory.h"
#include "runtime/sentinel.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <unistd.h>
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
    char *block = memory_resize(NULL, (size_t)MIN(bytes, BLOCK_BYTES), 1);
    FileRecord record = {0};
    while (record.bytes < bytes) {
        size_t wanted = (size_t)MIN(bytes - record.bytes, BLOCK_BYTES);
        file_read_at(descriptor, path, block, wanted, offset + record.bytes);
        record.crc = libdeflate_crc32(record.crc, block, wanted);
        record.bytes += (int64_t)wanted;
    }
    free(block);
    sentinel_tick();
    return record;
}

typedef struct Piece {
    int file;
    int64_t offset, bytes;
} Piece;

static Piece *cut_pieces(const Manifest *manifest, int64_t *count) {
    *count = 0;
    for (int file = 0; file < manifest->file_count; file++) {
        *count += divide_up(manifest->files[file].bytes, PIECE_BYTES);
    }
    Piece *pieces = NEW(Piece, *count), *next = pieces;
    for (int file = 0; file < manifest->file_count; file++) {
        int64_t bytes = manifest->files[file].bytes;
        for (int64_t offset = 0; offset < bytes; offset += PIECE_BYTES) {
            *next++ =
                (Piece){.file = file, .offset = offset, .bytes = MIN(bytes - offset, PIECE_BYTES)};
        }
    }
    return pieces;
}

static uint32_t read_piece(const char *directory, const Piece *piece) {
    char *path = manifest_file_path(directory, piece->file);
    int descriptor = file_open_input(path);
    FileRecord record = checksum_of_range(descriptor, path, piece->offset, piece->bytes);
    close(descriptor);
    free(path);
    return record.crc;
}

static char *verify_sizes(const char *directory, const Manifest *manifest) {
    char *damage = NULL;
    for (int file = 0; !damage && file < manifest->file_count; file++) {
        char *path = manifest_file_path(directory, file);
        int64_t size = file_size(path), expected = manifest->files[file].bytes;
        if (file_is_absent(path)) {
            damage = text_format("%s: the file is missing; the checkpoint is damaged", path);
        } else if (size != expected) {
            damage = text_format("%s: the file is damaged: it has %lld bytes, not %lld", path,
                                 (long long)size, (long long)expected);
        }
        free(path);
    }
    return damage;
}

static char *compare(const char *directory, const Manifest *manifest, const Piece *pieces,
                     const int64_t *crcs, int64_t count) {
    int64_t i = 0;
    for (int file = 0; file < manifest->file_count; file++) {
        FileRecord whole = {0};
        for (; i < count && pieces[i].file == file; i++) {
            whole = checksum_join(whole,
                                  (FileRecord){.bytes = pieces[i].bytes, .crc = (uint32_t)crcs[i]});
        }
        if (whole.crc != manifest->files[file].crc) {
            char *path = manifest_file_path(directory, file);
            char *damage = text_format("%s: the file is damaged: its checksum is wrong", path);
            free(path);
            return damage;
        }
    }
    return NULL;
}

char *checksum_verify(const char *directory, const Manifest *manifest, bool alone) {
    int rank = alone ? 0 : world_rank(), ranks = alone ? 1 : world_size();
    char *damage = rank == 0 ? verify_sizes(directory, manifest) : NULL;
    if (!alone) {
        world_broadcast_text(&damage, 0);
    }
    if (damage) {
        return damage;
    }
    int64_t count;
    Piece *pieces = cut_pieces(manifest, &count);
    int64_t *crcs = NEW(int64_t, count);
#pragma omp parallel for schedule(dynamic)
    for (int64_t i = share_begin(count, rank, ranks); i < share_begin(count, rank + 1, ranks);
         i++) {
        crcs[i] = read_piece(directory, &pieces[i]);
    }
    if (!alone) {
        world_all_reduce(crcs, (size_t)count, TYPE_I64, REDUCE_SUM);
    }
    damage = compare(directory, manifest, pieces, crcs, count);
    free(pieces);
    free(crcs);
    return damage;
}
