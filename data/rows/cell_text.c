// Cells as text: trimming, comparing, and the conversion of Windows-1252.
#include "data/rows/cells.h"

#include <iconv.h>
#include <pthread.h>
#include <strings.h>

// The bytes of a blank at the start or, `backwards`, the end of a cell.
static size_t blank_bytes(Cell cell, bool backwards) {
    static const char *const wide[] = {"\xc2\xa0", "\xef\xbb\xbf", "\xe2\x80\x8b"};
    char edge = cell.at[backwards ? cell.length - 1 : 0];
    if (edge == ' ' || edge == '\t' || edge == '\r' || edge == '\n' || edge == '\x1a') {
        return 1;
    }
    for (int i = 0; edge & 0x80 && i < COUNT_OF(wide); i++) {
        size_t bytes = strlen(wide[i]);
        if (cell.length >= bytes &&
            memcmp(cell.at + (backwards ? cell.length - bytes : 0), wide[i], bytes) == 0) {
            return bytes;
        }
    }
    return 0;
}

Cell cell_trim(Cell cell) {
    if (cell.length > 0 && (signed char)cell.at[0] > ' ' &&
        (signed char)cell.at[cell.length - 1] > ' ') {
        return cell;
    }
    for (size_t bytes; cell.length > 0 && (bytes = blank_bytes(cell, false)) > 0;) {
        cell = (Cell){.at = cell.at + bytes, .length = cell.length - bytes};
    }
    for (size_t bytes; cell.length > 0 && (bytes = blank_bytes(cell, true)) > 0;) {
        cell.length -= bytes;
    }
    return cell;
}

bool cell_equals(Cell cell, const char *text) {
    return strlen(text) == cell.length && strncasecmp(cell.at, text, cell.length) == 0;
}

// Each byte of Windows-1252 in UTF-8. It is filled once, so that converting a cell takes no lock.
static struct {
    char bytes[MOST_UTF8_BYTES];
    uint8_t length; // 0 if the C library lacks the encoding
} windows_1252[256];

// Only the bytes that `encoding` defines, and that have no entry yet.
static void fill_table_from(const char *encoding) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        return;
    }
    for (int byte = 0; byte < 256; byte++) {
        char *from = &(char){(char)byte}, *to = windows_1252[byte].bytes;
        if (windows_1252[byte].length == 0) {
            iconv(converter, &from, &(size_t){1}, &to, &(size_t){MOST_UTF8_BYTES});
            windows_1252[byte].length = (uint8_t)(to - windows_1252[byte].bytes);
        }
    }
    iconv_close(converter);
}

// The five bytes that Windows-1252 leaves undefined are Latin-1's, as they are in browsers.
static void fill_table(void) {
    fill_table_from("WINDOWS-1252");
    if (windows_1252[0].length > 0) {
        fill_table_from("ISO-8859-1");
    }
}

Cell cell_as_utf8(Cell cell, char *buffer) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    size_t at = 0, length = 0;
    for (int step = 1; step > 0 && at < cell.length; at += (size_t)step) {
        char character[5] = ""; // a cell of a frame has nothing after its end
        memcpy(character, cell.at + at, MIN(cell.length - at, 4));
        step = text_character_bytes(character);
    }
    if (at == cell.length) {
        return cell;
    }
    pthread_once(&once, fill_table);
    if (windows_1252[0x81].length == 0) {
        fail(EXIT_ERROR, "some text is not UTF-8, and this system's iconv lacks Windows-1252");
    }
    for (at = 0; at < cell.length; at++) {
        unsigned char byte = (unsigned char)cell.at[at];
        memcpy(buffer + length, windows_1252[byte].bytes, MOST_UTF8_BYTES);
        length += windows_1252[byte].length;
    }
    return (Cell){.at = buffer, .length = length};
}

char *cell_copy(Cell cell) {
    char *copy = NEW(char, MOST_UTF8_BYTES *cell.length + 1);
    cell = cell_as_utf8(cell, copy);
    memmove(copy, cell.at, cell.length);
    copy[cell.length] = '\0';
    return copy;
}
