#include "data/text/encoding.h"

#include "runtime/base/fail.h"
#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"

#include <stdlib.h>

void decoder_reserve(Text *text, size_t bytes) {
    size_t needed = text->length + bytes + TEXT_PADDING;
    if (needed > text->capacity) {
        text->capacity = needed + needed / 8;
        text->chars = memory_resize(text->chars, text->capacity, 1);
    }
}

static size_t put_character(char *to, uint32_t code) {
    if (code < 0x80) {
        *to = (char)code;
        return 1;
    }
    size_t bytes = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = bytes - 1; i > 0; i--, code >>= 6) {
        to[i] = (char)(0x80 | (code & 0x3f));
    }
    to[0] = (char)(0xff00 >> bytes | code);
    return bytes;
}

void encoding_add_utf8(Text *text, const char *bytes, size_t length) {
    static const uint16_t from_0x80[32] = {
        0x20ac, 0x81,   0x201a, 0x192,  0x201e, 0x2026, 0x2020, 0x2021, 0x2c6,  0x2030, 0x160,
        0x2039, 0x152,  0x8d,   0x17d,  0x8f,   0x90,   0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
        0x2013, 0x2014, 0x2dc,  0x2122, 0x161,  0x203a, 0x153,  0x9d,   0x17e,  0x178};
    size_t start = text->length, at = start;
    text_add_bytes(text, bytes, length);
    for (int step = 1; step > 0 && at < text->length; at += (size_t)step) {
        step = text->chars[at] ? text_character_bytes(text->chars + at) : 1;
    }
    if (at == text->length) {
        return;
    }
    text->length = start;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        char character[4];
        text_add_bytes(text, character,
                       put_character(character, byte >> 5 == 4 ? from_0x80[byte - 0x80] : byte));
    }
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
        {0, 2, "{\"", "JSON; save it as CSV or Parquet"},
    };
    for (int i = 0; i < COUNT_OF(formats); i++) {
        if (length >= formats[i].at + formats[i].length &&
            memcmp(head + formats[i].at, formats[i].magic, formats[i].length) == 0) {
            fail(EXIT_INPUT, "%s: this is %s", decoder->name, formats[i].advice);
        }
    }
}

// UTF-16 without a byte-order mark shows in its zero bytes, which all lie on one side.
static Encoding detect(const Decoder *decoder, const char *head, size_t length) {
    refuse_other_formats(decoder, head, length);
    size_t zeros[2] = {0}, sample = MIN(length, 512);
    for (size_t i = 0; i < sample; i++) {
        zeros[i % 2] += head[i] == 0;
    }
    if ((length >= 2 && memcmp(head, "\xff\xfe", 2) == 0) || (!zeros[0] && zeros[1] > sample / 4)) {
        return ENCODING_UTF16_LE;
    }
    if ((length >= 2 && memcmp(head, "\xfe\xff", 2) == 0) || (!zeros[1] && zeros[0] > sample / 4)) {
        return ENCODING_UTF16_BE;
    }
    if (zeros[0] + zeros[1] > 4) {
        fail(EXIT_INPUT,
             "%s: this is not text, nor an uncompressed file of HDF5, Parquet, NumPy or raw binary "
             "rows",
             decoder->name);
    }
    return ENCODING_BYTES;
}

// Replaces the UTF-16 after the first `start` bytes of `text`.
static void decode_utf16(Decoder *decoder, Text *text, size_t start) {
    size_t length = text->length - start;
    if (length % 2) {
        fail(EXIT_INPUT, "%s: the UTF-16 text ends in the middle of a character", decoder->name);
    }
    int low = decoder->encoding == ENCODING_UTF16_BE;
    text->length = start;
    decoder_reserve(text, length * 3 + 8);
    unsigned char *units =
        memmove(text->chars + start + length * 2 + 8, text->chars + start, length);
    for (size_t i = 0; i < length; i += 2) {
        uint32_t code = units[i + low] | (uint32_t)units[i + 1 - low] << 8;
        uint32_t high = decoder->high_surrogate;
        if ((code >> 10 == 0x37) != (high != 0)) {
            fail(EXIT_INPUT, "%s: the UTF-16 text holds half a character", decoder->name);
        }
        decoder->high_surrogate = code >> 10 == 0x36 ? code : 0;
        if (!decoder->high_surrogate) {
            code = high ? 0x10000 + ((high & 0x3ff) << 10 | (code & 0x3ff)) : code;
            text->length += put_character(text->chars + text->length, code);
        }
    }
}

void decoder_read(Decoder *decoder, Text *text, size_t bytes) {
    size_t start = text->length;
    decoder_reserve(text, bytes);
    size_t count =
        decoder->ended ? 0 : byte_stream_read(decoder->stream, text->chars + start, bytes);
    decoder->ended = count < bytes;
    text->length += count;
    bool first = decoder->encoding == ENCODING_UNKNOWN;
    if (first) {
        decoder->encoding = detect(decoder, text->chars + start, count);
    }
    if (decoder->encoding != ENCODING_BYTES) {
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
