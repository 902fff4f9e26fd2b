#include "data/text/encoding.h"

#include "data/rows/cells.h"

#include <errno.h>
#include <isa-l/crc.h>

void decoder_reserve(Text *text, size_t bytes) {
    size_t needed = text->length + bytes + TEXT_PADDING;
    if (needed > text->capacity) {
        text->capacity = needed + needed / 8;
        text->chars = memory_resize(text->chars, text->capacity, 1);
    }
}

#define PICKLE "a Python pickle; load it, and save the table as Parquet or pass it to dlrm.train"

// A record begins with its length, and the masked CRC-32C of that.
static bool is_tfrecord(const char *head, size_t length) {
    uint32_t crc = length < 12 ? 0 : ~crc32_iscsi((unsigned char *)head, 8, UINT32_MAX);
    crc = (crc >> 15 | crc << 17) + 0xa282ead8;
    return length >= 12 && memcmp(head + 8, &crc, sizeof crc) == 0;
}

static void refuse_other_formats(const Decoder *decoder, const char *head, size_t length) {
    static const struct {
        size_t at, length;
        const char *magic, *advice;
    } formats[] = {
        {0, 4, "PK\3\4", "a zip archive or a spreadsheet; unpack it, or save it as CSV"},
        {0, 4, "\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"},
        {4, 6, "1AY&SY", "bzip2 data; pipe it through bzcat and give - as the input"},
        {0, 5,
         "\xfd"
         "7zXZ",
         "xz data; pipe it through xzcat and give - as the input"},
        {257, 6, "ustar ", "a tar archive; unpack it"},
        {257, 6, "ustar\0", "a tar archive; unpack it"},
        {0, 4, "\x89HDF", "HDF5, which must be an uncompressed file, not a stream"},
        {0, 5, "PAR1\x15", "Parquet, which must be an uncompressed file, not a stream"},
        {0, 2, "\x1f\x8b", "compressed twice; unpack it once"},
        {0, 4, "\xff\xfe\0\0", "UTF-32 text; save it as UTF-8"},
        {0, 4, "\0\0\xfe\xff", "UTF-32 text; save it as UTF-8"},
        {0, 23, "version https://git-lfs", "a Git LFS pointer, not the data; run git lfs pull"},
        {0, 9, "<!DOCTYPE", "a web page, perhaps from a failed download"},
        {0, 2, "{\"", "JSON, which must be a file with an object on each line, not a stream"},
        {0, 2, "[{", "a JSON array; save it as JSON Lines, CSV or Parquet"},
        {0, 8, "ARROW1\0\0", "Feather, which must be an uncompressed file, not a stream"},
        {0, 4, "Obj\1", "Avro; save it as Parquet"},
        {0, 16, "SQLite format 3\0", "an SQLite database; save its table as CSV or Parquet"},
        {0, 5, "(dp0\n", PICKLE},
        {0, 5, "(lp0\n", PICKLE},
        {0, 10, "ccopy_reg\n", PICKLE},
        {0, 2, "\x80\2", PICKLE},
        {0, 2, "\x80\3", PICKLE},
        {0, 2, "\x80\4", PICKLE},
        {0, 2, "\x80\5", PICKLE},
    };
    for (int i = 0; i < COUNT_OF(formats); i++) {
        if (length >= formats[i].at + formats[i].length &&
            memcmp(head + formats[i].at, formats[i].magic, formats[i].length) == 0) {
            fail(EXIT_INPUT, "%s: this is %s", decoder->name, formats[i].advice);
        }
    }
    if (is_tfrecord(head, length)) {
        fail(EXIT_INPUT, "%s: this is TFRecord; save its examples as Parquet or CSV",
             decoder->name);
    }
}

// iconv's name for the text's kind of UTF-16, or NULL. Without a byte-order mark, that shows in
// the zero bytes, which are all at even or all at odd places.
static const char *detect_utf16(const Decoder *decoder, const char *head, size_t length) {
    refuse_other_formats(decoder, head, length);
    size_t zeros[2] = {0}, sample = MIN(length, 512);
    for (size_t i = 0; i < sample; i++) {
        zeros[i % 2] += head[i] == 0;
    }
    if ((length >= 2 && memcmp(head, "\xff\xfe", 2) == 0) || (!zeros[0] && zeros[1] > sample / 4)) {
        return "UTF-16LE";
    }
    if ((length >= 2 && memcmp(head, "\xfe\xff", 2) == 0) || (!zeros[1] && zeros[0] > sample / 4)) {
        return "UTF-16BE";
    }
    if (zeros[0] + zeros[1] > 4) {
        fail(EXIT_INPUT,
             "%s: this is not text, nor an uncompressed file of HDF5, Parquet, Feather, ORC, NumPy "
             "or raw binary rows",
             decoder->name);
    }
    return NULL;
}

static void close_converter(void *converter, UNUSED void *unused) {
    iconv_close(converter);
}

static iconv_t open_converter(const Decoder *decoder, const char *encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        fail(EXIT_ERROR, "%s: cannot decode %s: %s", decoder->name, encoding, strerror(errno));
    }
    scope_hold(scope_current(), close_converter, converter, NULL);
    return converter;
}

// Replaces the UTF-16 after the first `start` bytes of `text`. Half a surrogate pair at the end
// waits for the next read.
static void decode_utf16(Decoder *decoder, Text *text, size_t start) {
    Text *units = &decoder->units;
    text_add_bytes(units, text->chars + start, text->length - start);
    if (units->length % 2) {
        fail(EXIT_INPUT, "%s: the UTF-16 text ends in the middle of a character", decoder->name);
    }
    size_t room = units->length / 2 * MOST_UTF8_BYTES;
    text->length = start;
    decoder_reserve(text, room);
    char *from = units->chars, *to = text->chars + start;
    if (iconv(decoder->from_utf16, &from, &units->length, &to, &room) == (size_t)-1 &&
        errno != EINVAL) {
        fail(EXIT_INPUT, "%s: the UTF-16 text holds half a character", decoder->name);
    }
    memmove(units->chars, from, units->length);
    text->length = (size_t)(to - text->chars);
}

void decoder_read(Decoder *decoder, Text *text, size_t bytes) {
    size_t start = text->length;
    decoder_reserve(text, bytes);
    size_t count = decoder->ended ? 0 : decoder->read(decoder->context, text->chars + start, bytes);
    decoder->ended = count < bytes;
    text->length += count;
    bool first = !decoder->started;
    decoder->started = true;
    if (first) {
        const char *utf16 = detect_utf16(decoder, text->chars + start, count);
        decoder->from_utf16 = utf16 ? open_converter(decoder, utf16) : NULL;
    }
    if (decoder->from_utf16) {
        decode_utf16(decoder, text, start);
    }
    char *added = text->chars + start;
    size_t length = text->length - start;
    if (first) { // the first line decides, since quoted cells may hold either
        const char *lf = memchr(added, '\n', length), *cr = memchr(added, '\r', length);
        decoder->lines_end_in_cr = cr && (!lf || lf > cr + 2);
    }
    for (size_t i = 0; decoder->lines_end_in_cr && i < length; i++) {
        added[i] = (char)(added[i] == '\r' ? '\n' : added[i]);
    }
    memset(text->chars + text->length, 0, TEXT_PADDING);
}
