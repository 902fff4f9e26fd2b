#include "data/text/records.h"

#include "data/text/encoding.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// Bit i is set if byte i of the 64 at `at` is `wanted`.
PORTABLE uint64_t find_bytes(const char *at, char wanted) {
    uint64_t mask = 0;
#ifdef __SSE2__
    for (int i = 0; i < 64; i += 16) {
        __m128i equal =
            _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)(at + i)), _mm_set1_epi8(wanted));
        mask |= (uint64_t)(uint32_t)_mm_movemask_epi8(equal) << i;
    }
#else
    for (int i = 0; i < 64; i++) {
        mask |= (uint64_t)(at[i] == wanted) << i;
    }
#endif
    return mask;
}

// Makes room for 65 more cells. Past the limit, further cells overwrite one another.
static Cell *make_room(Record *record, int count) {
    count = MIN(count, MOST_CELLS);
    if (count + 65 > record->capacity) {
        record->capacity = 2 * count + 65;
        record->cells = memory_resize(record->cells, (size_t)record->capacity, sizeof(Cell));
    }
    return record->cells + count;
}

// The quote that closes the one at `open`, or NULL.
static const char *closing_quote(const char *open, const char *end) {
    const char *quote = memchr(open + 1, '"', (size_t)(end - open - 1));
    while (quote && quote + 1 < end && quote[1] == '"') {
        quote = memchr(quote + 2, '"', (size_t)(end - quote - 2));
    }
    return quote;
}

static bool is_padding(char c, char separator) {
    return (c == ' ' || c == '\t' || c == '\r') && c != separator;
}

// Adds a quoted cell's text to `unquoted`, with LF for CRLF, and returns where the cell ends.
static const char *take_quoted(Record *record, const char *open, const char *end, char separator) {
    const char *close = closing_quote(open, end);
    if (!close) {
        record->fault = "a quote is opened and never closed";
        return memchr(open, '\n', (size_t)(end - open));
    }
    decoder_reserve(&record->unquoted, (size_t)(close - open));
    for (const char *c = open + 1; c < close; c += 1 + (*c == '"')) {
        record->lines += *c == '\n';
        record->unquoted.chars[record->unquoted.length] = *c;
        record->unquoted.length += *c != '\r' || c[1] != '\n';
    }
    for (close++; *close != separator && *close != '\n'; close++) {
        if (!is_padding(*close, separator)) {
            record->fault =
                "there is text after a closing quote; a quote inside a cell is written twice";
        }
    }
    return close;
}

static const char *split_with_quotes(Record *record, const char *at, const char *end,
                                     char separator) {
    record->count = 0;
    record->unquoted.length = 0;
    do {
        const char *start = at;
        while (is_padding(*at, separator)) {
            at++;
        }
        size_t before = record->unquoted.length;
        if (*at == '"') {
            at = take_quoted(record, at, end, separator);
            *make_room(record, record->count++) =
                (Cell){.at = NULL, .length = record->unquoted.length - before};
            continue;
        }
        while (*at != separator && *at != '\n') {
            at++;
        }
        *make_room(record, record->count++) = (Cell){.at = start, .length = (size_t)(at - start)};
    } while (*at++ != '\n');
    decoder_reserve(&record->unquoted, 0);
    const char *next = record->unquoted.chars;
    for (Cell *cell = record->cells; cell < record->cells + MIN(record->count, MOST_CELLS);
         cell++) {
        if (!cell->at) {
            cell->at = next;
            next += cell->length;
        }
    }
    return at;
}

const char *record_split(Record *record, const char *at, const char *end, char separator) {
    record->fault = NULL;
    record->lines = 1;
    const char *start = at;
    int count = 0;
    for (const char *block = at;; block += 64) {
        uint64_t newlines = find_bytes(block, '\n'), in_line = (newlines - 1) & ~newlines;
        if (find_bytes(block, '"') & in_line) {
            return split_with_quotes(record, at, end, separator);
        }
        Cell *cell = make_room(record, count);
        for (uint64_t left = find_bytes(block, separator) & in_line; left;
             left &= left - 1, count++) {
            const char *stop = block + __builtin_ctzll(left);
            *cell++ = (Cell){.at = start, .length = (size_t)(stop - start)};
            start = stop + 1;
        }
        if (newlines) {
            const char *stop = block + __builtin_ctzll(newlines);
            *cell = (Cell){.at = start,
                           .length = (size_t)(stop - start) - (stop > start && stop[-1] == '\r')};
            record->count = count + 1;
            return stop + 1;
        }
    }
}

bool record_is_blank(const Record *record) {
    for (int i = 0; i < MIN(record->count, MOST_CELLS); i++) {
        if (cell_trim(record->cells[i]).length > 0) {
            return false;
        }
    }
    return true;
}

size_t records_whole(const char *text, size_t length, char separator) {
    const char *end = text + length, *whole = text;
    for (const char *at = text; at < end;) {
        const char *quote = memchr(at, '"', (size_t)(end - at));
        const char *newline = memrchr(at, '\n', (size_t)((quote ? quote : end) - at));
        whole = newline ? newline + 1 : whole;
        if (!quote) {
            break;
        }
        const char *before = quote;
        while (before > at && is_padding(before[-1], separator)) {
            before--;
        }
        bool opens = before == text || before[-1] == separator || before[-1] == '\n';
        const char *close = opens ? closing_quote(quote, end) : quote;
        at = close ? close + 1 : end;
    }
    return (size_t)(whole - text);
}
