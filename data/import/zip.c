#include "data/import/zip.h"

#include "runtime/base/fail.h"
#include "runtime/base/files.h"
#include "runtime/base/heartbeat.h"
#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"

#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

enum { STORED = 0, DEFLATED = 8, BUFFER_BYTES = 1 << 20, MOST_MEMBERS = 1 << 16 };

typedef struct Archive {
    int descriptor;
    const char *path;
    int64_t size;
} Archive;

typedef struct Member {
    uint64_t method, crc;
    uint64_t bytes, packed_bytes, header; // in the order in which Zip64 lists them
} Member;

static void expect(const Archive *archive, bool condition) {
    if (!condition) {
        fail(EXIT_INPUT, "%s: the .npz file is cut short or damaged", archive->path);
    }
}

static uint64_t number_at(const Archive *archive, uint64_t offset, size_t bytes) {
    uint64_t value = 0;
    expect(archive, offset < (uint64_t)archive->size);
    file_read_at(archive->descriptor, archive->path, &value, bytes, (int64_t)offset);
    return value;
}

// NumPy writes no comment, so the record that ends the archive has a fixed place.
static uint64_t find_directory(const Archive *archive) {
    uint64_t end = (uint64_t)archive->size - 22;
    expect(archive, number_at(archive, end, 4) == 0x06054b50);
    bool zip64 = end >= 20 && number_at(archive, end - 20, 4) == 0x07064b50;
    return zip64 ? number_at(archive, number_at(archive, end - 12, 8) + 48, 8)
                 : number_at(archive, end + 16, 4);
}

static Member read_entry(const Archive *archive, uint64_t entry, uint64_t extra, uint64_t end) {
    Member member = {.method = number_at(archive, entry + 10, 2),
                     .crc = number_at(archive, entry + 16, 4),
                     .bytes = number_at(archive, entry + 24, 4),
                     .packed_bytes = number_at(archive, entry + 20, 4),
                     .header = number_at(archive, entry + 42, 4)};
    while (extra < end && number_at(archive, extra, 2) != 1) {
        extra += 4 + number_at(archive, extra + 2, 2);
    }
    uint64_t *fields[] = {&member.bytes, &member.packed_bytes, &member.header};
    for (int i = 0, taken = 0; extra < end && i < COUNT_OF(fields); i++) {
        if (*fields[i] == UINT32_MAX) {
            *fields[i] = number_at(archive, extra + 4 + 8 * (uint64_t)taken++, 8);
        }
    }
    return member;
}

static bool find_member(const Archive *archive, const char *wanted, Member *member) {
    uint64_t entry = find_directory(archive);
    for (int i = 0; i < MOST_MEMBERS && number_at(archive, entry, 4) == 0x02014b50; i++) {
        char name[64] = "";
        uint64_t length = number_at(archive, entry + 28, 2), extra = entry + 46 + length;
        uint64_t end = extra + number_at(archive, entry + 30, 2);
        file_read_at(archive->descriptor, archive->path, name, MIN(length, sizeof name - 1),
                     (int64_t)entry + 46);
        if (strcmp(name, wanted) == 0) {
            *member = read_entry(archive, entry, extra, end);
            return true;
        }
        entry = end + number_at(archive, entry + 32, 2);
    }
    return false;
}

static void unpack(const Archive *archive, const Member *member, int output, const char *scratch) {
    uint64_t at = member->header + 30 + number_at(archive, member->header + 26, 2) +
                  number_at(archive, member->header + 28, 2);
    uint64_t end = at + member->packed_bytes, written = 0, crc = 0;
    unsigned char *packed = NEW(unsigned char, 2 * BUFFER_BYTES), *plain = packed + BUFFER_BYTES;
    z_stream stream = {0};
    REQUIRE(inflateInit2(&stream, -MAX_WBITS) == Z_OK);
    while (written < member->bytes) {
        if (stream.avail_in == 0 && at < end) {
            stream.next_in = packed;
            stream.avail_in = (uInt)MIN(end - at, BUFFER_BYTES);
            file_read_at(archive->descriptor, archive->path, packed, stream.avail_in, (int64_t)at);
            at += stream.avail_in;
        }
        uInt made = stream.avail_in;
        if (member->method == STORED) {
            stream.avail_in = 0;
            expect(archive, made > 0);
        } else {
            stream.next_out = plain;
            stream.avail_out = BUFFER_BYTES;
            int result = inflate(&stream, Z_NO_FLUSH);
            made = BUFFER_BYTES - stream.avail_out;
            expect(archive, result == Z_OK || (result == Z_STREAM_END && made > 0));
        }
        const unsigned char *bytes = member->method == STORED ? packed : plain;
        crc = crc32(crc, bytes, made);
        file_write_at(output, scratch, bytes, made, (int64_t)written);
        written += made;
        heartbeat_tick();
    }
    expect(archive, written == member->bytes && crc == member->crc);
    inflateEnd(&stream);
    memory_free(packed);
}

int zip_unpack(const char *path, const char *member, const char *scratch) {
    Archive archive = {.descriptor = file_open_input(path), .path = path, .size = file_size(path)};
    Member found;
    int output = -1;
    if (find_member(&archive, member, &found)) {
        expect(&archive, found.method == STORED || found.method == DEFLATED);
        output = file_create_unnamed(scratch);
        unpack(&archive, &found, output, scratch);
    }
    file_close(archive.descriptor);
    return output;
}
