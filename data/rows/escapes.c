#include "data/rows/escapes.h"

#include <stdlib.h>

static void add_character(Text *text, uint32_t code) {
    int more = (code > 0x7f) + (code > 0x7ff) + (code > 0xffff);
    char bytes[4] = {(char)((more ? 0xff80 >> more : 0) | code >> 6 * more)};
    for (int i = 1; i <= more; i++) {
        bytes[i] = (char)(0x80 | (code >> 6 * (more - i) & 0x3f));
    }
    text_add_bytes(text, bytes, (size_t)more + 1);
}

// The code of the escape \xHH, \uHHHH or \UHHHHHHHH at *at, which it passes; or else -1.
static int64_t take_code(const char **at, const char *end) {
    char kind = (char)(end - *at > 2 && **at == '\\' ? (*at)[1] : 0), digits[9] = "";
    int count = kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
    memcpy(digits, *at + (count ? 2 : 0), (size_t)(count ? MIN(count, end - *at - 2) : 0));
    if (count == 0 || strspn(digits, "0123456789abcdefABCDEF") != (size_t)count) {
        return -1;
    }
    *at += 2 + count;
    return strtoll(digits, NULL, 16);
}

Cell escapes_undo(Cell cell, bool is_bytes, Text *scratch) {
    const char *at = cell.at, *end = at + cell.length;
    static const char letters[] = "ntrbf", meant[] = "\n\t\r\b\f";
    if (!memchr(at, '\\', (size_t)(end - at))) {
        return cell;
    }
    scratch->length = 0;
    while (at < end) {
        int64_t code = take_code(&at, end), low;
        if (code >> 10 == 0xd800 >> 10 && (low = take_code(&at, end)) >= 0) { // JSON's pairs
            code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
        }
        if (code >= 0) {
            is_bytes ? text_add_bytes(scratch, &(char){(char)code}, 1)
                     : add_character(scratch, (uint32_t)MIN(code, 0x10ffff));
            continue;
        }
        bool escaped = *at == '\\' && at + 1 < end;
        const char *letter = escaped ? memchr(letters, at[1], sizeof letters - 1) : NULL;
        text_add_bytes(scratch, letter ? &meant[letter - letters] : at + escaped, 1);
        at += 1 + escaped;
    }
    return (Cell){.at = scratch->chars, .length = scratch->length};
}
