#include "data/text/stream.h"

#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

enum { INPUT_BYTES = 256 << 10 };

struct ByteStream {
    int descriptor;
    const char *name;
    int64_t size, consumed;
    unsigned char input[INPUT_BYTES];
    size_t at, end; // of what is left in `input`
    bool is_gzip, in_frame;
    z_stream gzip;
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

static void end_decompression(void *resource, UNUSED void *unused) {
    ByteStream *stream = resource;
    inflateEnd(&stream->gzip); // both take a stream that was never begun
    ZSTD_freeDStream(stream->zstd);
}

ByteStream *byte_stream_open(int descriptor, const char *name) {
    ByteStream *stream = NEW(ByteStream, 1);
    struct stat status;
    stream->descriptor = descriptor;
    stream->name = name;
    stream->size = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
    scope_hold(scope_current(), end_decompression, stream, NULL);
    refill(stream);
    const unsigned char *magic = stream->input;
    if (memcmp(magic, "\x1f\x8b", 2) == 0) {
        stream->is_gzip = true;
        REQUIRE(inflateInit2(&stream->gzip, 16 + MAX_WBITS) == Z_OK);
    } else if (memcmp(magic, "\x28\xb5\x2f\xfd", 4) == 0 ||
               ((magic[0] & 0xf0) == 0x50 && memcmp(magic + 1, "\x2a\x4d\x18", 3) == 0)) {
        stream->zstd = ZSTD_createDStream();
        REQUIRE(stream->zstd);
    }
    return stream;
}

static size_t step_gzip(ByteStream *stream, char *buffer, size_t bytes) {
    z_stream *gzip = &stream->gzip;
    if (!stream->in_frame && stream->input[stream->at] == 0) { // padding after the last member
        stream->at++;
        return 0;
    }
    gzip->next_in = stream->input + stream->at;
    gzip->avail_in = (uInt)(stream->end - stream->at);
    gzip->next_out = (Bytef *)buffer;
    gzip->avail_out = (uInt)bytes;
    int result = inflate(gzip, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
        fail(EXIT_INPUT, "%s: the gzip data is damaged (%s)", stream->name,
             gzip->msg ? gzip->msg : "unknown cause");
    }
    size_t made = bytes - gzip->avail_out;
    stream->at = stream->end - gzip->avail_in;
    stream->in_frame = result != Z_STREAM_END;
    if (!stream->in_frame) {
        inflateReset(gzip);
    }
    return made;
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
    if (!stream->is_gzip && !stream->zstd) {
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
            fail(EXIT_INPUT, "%s: the %s data ends early; the file is cut short", stream->name,
                 stream->zstd ? "zstd" : "gzip");
        }
        done += made;
    }
    return done;
}

double byte_stream_share(const ByteStream *stream) {
    int64_t used = stream->consumed - (int64_t)(stream->end - stream->at);
    return stream->size > 0 ? MIN((double)used / (double)stream->size, 1.0) : 0;
}
