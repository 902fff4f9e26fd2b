#include "data/rows/lists.h"

#include <stdlib.h>

static Cell between(const char *at, const char *end) {
    return (Cell){.at = at, .length = (size_t)(end - at)};
}

static bool is_blank(char c) {
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static const char *after_blanks(const char *at, const char *end) {
    while (at < end && is_blank(*at)) {
        at++;
    }
    return at;
}

static const char *find_separator(const ListItems *list, const char *at) {
    size_t left = (size_t)(list->end - at), gap = list->gap;
    while (gap == 0 && at < list->end && !is_blank(*at)) {
        at++;
    }
    const char *stop = gap == 0   ? at
                       : gap == 1 ? memchr(at, *list->separator, left)
                                  : memmem(at, left, list->separator, gap);
    return stop ? stop : list->end;
}

// NumPy's scalars print as np.int64(7) and np.str_('a').
static const char *after_wrapper(const char *at, const char *end) {
    const char *open = end - at > 3 && memcmp(at, "np.", 3) == 0
                           ? memchr(at, '(', (size_t)MIN(end - at, 16))
                           : NULL;
    return open ? open + 1 : at;
}

// The quote that closes one at `at`, or NULL.
static const char *closing_quote(const char *at, const char *end) {
    if (at == end || (*at != '\'' && *at != '"')) {
        return NULL;
    }
    for (size_t i = 1; i < (size_t)(end - at); i += 1 + (at[i] == '\\')) {
        if (at[i] == *at) {
            return at + i;
        }
    }
    return NULL;
}

// NumPy sets blanks between numbers and between quoted texts. Words without quotes are one item.
static bool has_blanks_between(ListItems list) {
    const char *close = closing_quote(after_blanks(list.at, list.end), list.end);
    if (close) {
        return closing_quote(after_blanks(close + 1, list.end), list.end);
    }
    list.gap = 0;
    bool numbers = !memchr(list.at, ',', (size_t)(list.end - list.at));
    for (const char *at = after_blanks(list.at, list.end); numbers && at < list.end;) {
        Cell word = between(at, find_separator(&list, at));
        double value;
        numbers = !cell_number(word, DECIMAL_POINT, &value) || cell_is_missing(word, NULL) ||
                  cell_boolean(word) >= 0 || cell_equals(word, "...");
        at = after_blanks(at + word.length, list.end);
    }
    return numbers;
}

bool list_is_printed(Cell cell) {
    return cell.length > 1 && cell.at[0] == '[' && cell.at[cell.length - 1] == ']';
}

ListItems list_open(Cell cell, const char *separator, Text *scratch) {
    bool printed = list_is_printed(cell);
    ListItems list = {.at = cell.at + printed,
                      .end = cell.at + cell.length - printed,
                      .separator = separator,
                      .gap = separator[1] ? strlen(separator) : 1,
                      .printed = printed,
                      .scratch = scratch};
    if (printed) {
        bool own = *separator != ' ' && !memchr(cell.at, ',', cell.length) &&
                   find_separator(&list, list.at) < list.end;
        list.gap = has_blanks_between(list) ? 0 : own ? list.gap : 1;
        list.separator = own ? separator : ",";
        list.at = after_blanks(list.at, list.end);
    }
    return list;
}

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

static Cell unescape(const char *at, const char *end, Text *scratch) {
    static const char letters[] = "ntrbf", meant[] = "\n\t\r\b\f";
    if (!memchr(at, '\\', (size_t)(end - at))) {
        return between(at, end);
    }
    scratch->length = 0;
    while (at < end) {
        int64_t code = take_code(&at, end), low;
        if (code >> 10 == 0xd800 >> 10 && (low = take_code(&at, end)) >= 0) { // JSON's pairs
            code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
        }
        if (code >= 0) {
            add_character(scratch, (uint32_t)MIN(code, 0x10ffff));
            continue;
        }
        bool escaped = *at == '\\';
        const char *letter = escaped ? memchr(letters, at[1], sizeof letters - 1) : NULL;
        text_add_bytes(scratch, letter ? &meant[letter - letters] : at + escaped, 1);
        at += 1 + escaped;
    }
    return (Cell){.at = scratch->chars, .length = scratch->length};
}

// Returns where the item's separator is.
static const char *take_printed(ListItems *list, Cell *item) {
    const char *outer = after_blanks(list->at, list->end), *at = after_wrapper(outer, list->end);
    const char *close = closing_quote(at, list->end);
    const char *stop = find_separator(list, close ? close + 1 : at);
    *item = cell_trim(between(close ? close + 1 : at, stop));
    item->length -= at > outer && item->length > 0 && item->at[item->length - 1] == ')';
    if (close && item->length == 0) {
        *item = cell_trim(unescape(at + 1, close, list->scratch));
    } else if (close) {
        list->fault = "is a printed list with text after a closing quote";
    } else if (cell_equals(*item, "...")) {
        list->fault = "is a list that was cut short when it was printed; save it as Parquet";
    } else if (item->length > 0 && (*item->at == '[' || *item->at == '{' || *item->at == '(')) {
        list->fault = "is a list of lists or of records, which cannot be used";
    }
    return stop;
}

bool list_next(ListItems *list, Cell *item) {
    if (list->at >= list->end) {
        return false;
    }
    const char *stop = list->printed ? take_printed(list, item) : find_separator(list, list->at);
    *item = list->printed ? *item : cell_trim(between(list->at, stop));
    list->at = stop == list->end ? stop
               : list->gap       ? stop + list->gap
                                 : after_blanks(stop, list->end);
    return !list->fault;
}
