// gzip against zlib: members of every form, across the ends of reads, cut short and damaged.
#include "data/text/stream.h"
#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"
#include "tests/support/check.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

enum { READ_BYTES = 256 << 10, ROOM = 4 << 20, SHORT_TEXT = 600 }; // the first is the stream's

typedef struct Bytes {
    unsigned char *at;
    size_t count;
} Bytes;

static Bytes empty(void) {
    return (Bytes){.at = NEW(unsigned char, ROOM)};
}

static void add(Bytes *to, const void *bytes, size_t count) {
    memcpy(to->at + to->count, bytes, count);
    to->count += count;
}

static void pad(Bytes *to, size_t count) {
    memset(to->at + to->count, 0, count - to->count);
    to->count = count;
}

// Digits and repeats, both near and as far back as deflate reaches.
static Bytes make_text(Dice *dice, size_t count) {
    Bytes text = empty();
    while (text.count < count) {
        int back = dice_between(dice, 1, dice_between(dice, 0, 1) ? 99 : 32000);
        if ((size_t)back <= text.count && dice_between(dice, 0, 9) == 0) {
            for (int left = dice_between(dice, 3, 20); left > 0; left--) {
                add(&text, text.at + text.count - back, 1);
            }
        }
        add(&text, &"0123456789abcdef\t\n"[dice_between(dice, 0, 17)], 1);
    }
    text.count = count;
    return text;
}

typedef struct Form {
    int level, strategy;
    bool extra, name, comment, header_crc;
} Form;

static const Form FORMS[] = {
    {.level = 6},
    {.level = 0, .name = true},
    {.level = 1, .strategy = Z_FIXED, .extra = true},
    {.level = 6, .strategy = Z_HUFFMAN_ONLY, .comment = true},
    {.level = 9, .extra = true, .name = true, .comment = true, .header_crc = true},
};

static Bytes make_member(Bytes text, Form form) {
    Bytes member = empty();
    z_stream zlib = {
        .next_in = text.at, .avail_in = (uInt)text.count, .next_out = member.at, .avail_out = ROOM};
    gz_header header = {.extra = form.extra ? (Bytef *)"BC\2\0\0\1" : NULL,
                        .extra_len = 6,
                        .name = form.name ? (Bytef *)"day_0" : NULL,
                        .comment = form.comment ? (Bytef *)"clicks" : NULL,
                        .hcrc = form.header_crc};
    CHECK(deflateInit2(&zlib, form.level, Z_DEFLATED, 16 + MAX_WBITS, 8, form.strategy) == Z_OK);
    CHECK(deflateSetHeader(&zlib, &header) == Z_OK && deflate(&zlib, Z_FINISH) == Z_STREAM_END);
    member.count = zlib.total_out;
    deflateEnd(&zlib);
    return member;
}

typedef struct Reading {
    int descriptor;
    size_t piece;
    Bytes text;
} Reading;

static void read_all(void *context) {
    AUTO_SCOPE;
    Reading *reading = context;
    ByteStream *stream = byte_stream_open(reading->descriptor, "file");
    char *piece = NEW(char, reading->piece);
    for (size_t count = reading->piece; count == reading->piece;) {
        count = byte_stream_read(stream, piece, reading->piece);
        add(&reading->text, piece, count);
    }
}

// The refusal; or "same" or "other", for a file that unpacks to `text` or does not.
static const char *outcome(Bytes file, Bytes text, size_t piece) {
    static unsigned char room[ROOM];
    static Failure failure;
    Reading reading = {.descriptor = memfd_create("gzip", 0), .piece = piece, .text.at = room};
    CHECK(pwrite(reading.descriptor, file.at, file.count, 0) == (ssize_t)file.count);
    bool done = scope_try(read_all, &reading, &failure);
    close(reading.descriptor);
    if (!done) {
        CHECK(failure.status == EXIT_INPUT);
        return failure.message;
    }
    bool same = reading.text.count == text.count && memcmp(room, text.at, text.count) == 0;
    return same ? "same" : "other";
}

static void expect(Bytes file, Bytes text, const char *part) {
    const char *found = outcome(file, text, 4096);
    CHECK_THAT(strstr(found, part), "%zu bytes: expected '%s', got '%s'", file.count, part, found);
}

static void check_pieces(Bytes member, Bytes text) {
    const size_t pieces[] = {1, 257, 32768, 100003, 512 << 10, text.count};
    for (int i = 0; i < COUNT_OF(pieces); i++) {
        CHECK_THAT(strcmp(outcome(member, text, pieces[i]), "same") == 0, "by %zu", pieces[i]);
    }
}

// Three members, with zeros after the first, so that a read ends at each byte of the second.
static void check_ends_of_reads(Bytes member, Bytes text) {
    Bytes file = empty(), thrice = empty();
    for (int i = 0; i < 3; i++) {
        add(&thrice, text.at, text.count);
    }
    for (size_t before = 0; before <= member.count; before++) {
        file.count = 0;
        add(&file, member.at, member.count);
        pad(&file, READ_BYTES - before);
        add(&file, member.at, member.count);
        add(&file, member.at, member.count);
        expect(file, thrice, "same");
    }
}

static void check_cuts(Bytes member, Bytes text) {
    Bytes file = empty();
    add(&file, member.at, member.count);
    add(&file, member.at, member.count);
    for (size_t count = 2; count < file.count; count++) {
        expect((Bytes){.at = file.at, .count = count}, text,
               count == member.count ? "same" : "the gzip data ends early; the file is cut short");
    }
}

static void check_tails(Bytes member, Bytes text) {
    Bytes file = empty();
    add(&file, member.at, member.count);
    pad(&file, member.count + 1);
    expect(file, text, "same");
    pad(&file, (size_t)2 * READ_BYTES);
    expect(file, text, "same");
    add(&file, "\r\n", 2);
    expect(file, text, "the gzip data is damaged (incorrect header check)");
    file.count = member.count;
    add(&file, "\r\n", 2);
    expect(file, text, "the gzip data is damaged (incorrect header check)");
}

// What `outcome` must hold. A fault in the header has zlib's words.
static const char *zlib_outcome(Bytes member) {
    static unsigned char room[ROOM];
    z_stream zlib = {
        .next_in = member.at, .avail_in = (uInt)member.count, .next_out = room, .avail_out = ROOM};
    gz_header header = {0};
    CHECK(inflateInit2(&zlib, 16 + MAX_WBITS) == Z_OK && inflateGetHeader(&zlib, &header) == Z_OK);
    int result = inflate(&zlib, Z_FINISH);
    const char *message = zlib.msg;
    inflateEnd(&zlib);
    return result == Z_STREAM_END        ? "same"
           : message && header.done != 1 ? message
                                         : "the gzip data";
}

static void check_changed_bits(Bytes member, Bytes text) {
    for (size_t bit = 16; bit < 8 * member.count; bit++) { // without its magic it is plain text
        member.at[bit / 8] ^= 1U << bit % 8;
        expect(member, text,
               bit / 8 + 8 >= member.count ? "the gzip data is damaged (incorrect data check)"
                                           : zlib_outcome(member));
        member.at[bit / 8] ^= 1U << bit % 8;
    }
}

int main(void) {
    Dice dice = {1};
    for (int i = 0; i < COUNT_OF(FORMS); i++) {
        AUTO_SCOPE;
        Bytes large = make_text(&dice, 1200000);
        check_pieces(make_member(large, FORMS[i]), large);
        for (size_t count = 0; count <= SHORT_TEXT; count += SHORT_TEXT) {
            Bytes text = make_text(&dice, count), member = make_member(text, FORMS[i]);
            check_ends_of_reads(member, text);
            check_cuts(member, text);
            check_tails(member, text);
            check_changed_bits(member, text);
        }
    }
    return 0;
}
