#include "data/text/stream.h"

#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"

#include <errno.h>
#include <fcntl.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { INPUT_BYTES = 256 << 10 };

struct ByteStream {
    int descriptor;
    const char *name;
    int64_t size, consumed;
    unsigned char input[INPUT_BYTES];
    size_t at, end; // of what is left in `input`
    bool in_frame;
    struct inflate_state *gzip;
    ZSTD_DStream *zstd;
};

static size_t read_fully(ByteStream *stream, void *buffer, size_t bytes) {
    size_t done = 0;
    while (done < bytes) {
        ssize_t count = read(stream->descriptor, (char *)buffer + done, bytes - done);
        if (count == 0) {
            break;
        }
        if (count < 0 && errno != EINTR) {
            fail(EXIT_ERROR, "%s: cannot read: %s", stream->name, strerror(errno));
        }
        done += count > 0 ? (size_t)count : 0;
    }
    stream->consumed += (int64_t)done;
    return done;
}

static bool refill(ByteStream *stream) {
    if (stream->at == stream->end) {
        stream->at = 0;
        stream->end = read_fully(stream, stream->input, INPUT_BYTES);
    }
    return stream->at < stream->end;
}

static void free_zstd(void *resource, UNUSED void *unused) {
    ZSTD_freeDStream(resource);
}

ByteStream *byte_stream_open(int descriptor, const char *name) {
    ByteStream *stream = NEW(ByteStream, 1);
    struct stat status;
    stream->descriptor = descriptor;
    stream->name = name;
    stream->size = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
    refill(stream);
    const unsigned char *magic = stream->input;
    if (memcmp(magic, "\x1f\x8b", 2) == 0) {
        stream->gzip = NEW(struct inflate_state, 1);
    } else if (memcmp(magic, "\x28\xb5\x2f\xfd", 4) == 0 ||
               ((magic[0] & 0xf0) == 0x50 && memcmp(magic + 1, "\x2a\x4d\x18", 3) == 0)) {
        stream->zstd = ZSTD_createDStream();
        REQUIRE(stream->zstd);
        scope_hold(scope_current(), free_zstd, stream->zstd, NULL);
    }
    return stream;
}

static void refuse_cut_short(const ByteStream *stream) {
    fail(EXIT_INPUT, "%s: the %s data ends early; the file is cut short", stream->name,
         stream->zstd ? "zstd" : "gzip");
}

static void check_gzip(const ByteStream *stream, bool holds, const char *otherwise) {
    if (!holds) {
        fail(EXIT_INPUT, "%s: the gzip data is damaged (%s)", stream->name, otherwise);
    }
}

// A little-endian number, whose bytes are added to `crc`.
static uint32_t take_number(ByteStream *stream, int bytes, uint32_t *crc) {
    uint32_t number = 0;
    for (int i = 0; i < bytes; i++) {
        if (!refill(stream)) {
            refuse_cut_short(stream);
        }
        *crc = crc32_gzip_refl(*crc, stream->input + stream->at, 1);
        number |= (uint32_t)stream->input[stream->at++] << 8 * i;
    }
    return number;
}

// RFC 1952. isal_inflate could do this, but it forgets the flags of a header that spans two reads,
// and lets reserved ones pass.
static void skip_gzip_header(ByteStream *stream) {
    enum { MAGIC = 0x8b1f, DEFLATE = 8 };
    enum { HAS_CRC = 2, HAS_EXTRA = 4, HAS_NAME = 8, HAS_COMMENT = 16, RESERVED = 0xe0 };
    uint32_t crc = 0;
    check_gzip(stream, take_number(stream, 2, &crc) == MAGIC, "incorrect header check");
    uint32_t method = take_number(stream, 1, &crc), flags = take_number(stream, 1, &crc);
    check_gzip(stream, method == DEFLATE, "unknown compression method");
    check_gzip(stream, !(flags & RESERVED), "unknown header flags set");
    take_number(stream, 4, &crc); // the time
    take_number(stream, 2, &crc); // the level and the system
    for (uint32_t left = flags & HAS_EXTRA ? take_number(stream, 2, &crc) : 0; left > 0; left--) {
        take_number(stream, 1, &crc);
    }
    for (int texts = !!(flags & HAS_NAME) + !!(flags & HAS_COMMENT); texts > 0;) {
        texts -= take_number(stream, 1, &crc) == 0;
    }
    if (flags & HAS_CRC) {
        uint32_t expected = crc & 0xffff;
        check_gzip(stream, take_number(stream, 2, &crc) == expected, "header crc mismatch");
    }
}

static const char *inflate_fault(int result) {
    switch (result) {
    case ISAL_INVALID_BLOCK:
        return "invalid block";
    case ISAL_INVALID_SYMBOL:
        return "invalid code";
    case ISAL_INVALID_LOOKBACK:
        return "invalid distance too far back";
    case ISAL_INCORRECT_CHECKSUM: // the CRC or the length
        return "incorrect data check";
    default:
        return "unknown cause";
    }
}

static size_t step_gzip(ByteStream *stream, char *buffer, size_t bytes) {
    struct inflate_state *gzip = stream->gzip;
    if (!stream->in_frame) {
        if (stream->input[stream->at] == 0) { // padding after a member
            stream->at++;
            return 0;
        }
        skip_gzip_header(stream);
        isal_inflate_init(gzip);
        gzip->crc_flag = ISAL_GZIP_NO_HDR_VER;
    }
    gzip->next_in = stream->input + stream->at;
    gzip->avail_in = (uint32_t)(stream->end - stream->at);
    gzip->next_out = (uint8_t *)buffer;
    gzip->avail_out = (uint32_t)bytes;
    int result = isal_inflate(gzip);
    check_gzip(stream, result == ISAL_DECOMP_OK, inflate_fault(result));
    stream->at = stream->end - gzip->avail_in;
    stream->in_frame = gzip->block_state != ISAL_BLOCK_FINISH;
    return bytes - gzip->avail_out;
}

static size_t step_zstd(ByteStream *stream, void *buffer, size_t bytes) {
    ZSTD_inBuffer in = {.src = stream->input, .size = stream->end, .pos = stream->at};
    ZSTD_outBuffer out = {.dst = buffer, .size = bytes, .pos = 0};
    size_t result = ZSTD_decompressStream(stream->zstd, &out, &in);
    if (ZSTD_isError(result)) {
        fail(EXIT_INPUT, "%s: the zstd data is damaged, or needs a window above 128 MiB (%s)",
             stream->name, ZSTD_getErrorName(result));
    }
    stream->at = in.pos;
    stream->in_frame = result != 0;
    return out.pos;
}

size_t byte_stream_read(void *context, char *buffer, size_t bytes) {
    ByteStream *stream = context;
    if (!stream->gzip && !stream->zstd) {
        size_t held = MIN(bytes, stream->end - stream->at);
        memcpy(buffer, stream->input + stream->at, held);
        stream->at += held;
        return held + read_fully(stream, buffer + held, bytes - held);
    }
    size_t done = 0;
    while (done < bytes) {
        bool more = refill(stream);
        if (!more && !stream->in_frame) {
            break;
        }
        size_t made = stream->zstd ? step_zstd(stream, buffer + done, bytes - done)
                                   : step_gzip(stream, buffer + done, bytes - done);
        if (!more && made == 0 && stream->in_frame) {
            refuse_cut_short(stream);
        }
        done += made;
    }
    return done;
}

double byte_stream_share(const ByteStream *stream) {
    int64_t used = stream->consumed - (int64_t)(stream->end - stream->at);
    return stream->size > 0 ? MIN((double)used / (double)stream->size, 1.0) : 0;
}
