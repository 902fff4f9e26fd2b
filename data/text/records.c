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

void record_add(Record *record, Cell cell) {
    *make_room(record, record->count++) = cell;
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

PORTABLE const char *after_padding(const char *at, const Syntax *syntax) {
    while (is_blank(*at) && (syntax->aligned || *at != *syntax->separator)) {
        at++;
    }
    return at;
}

PORTABLE size_t separator_bytes(const Syntax *syntax) {
    return syntax->separator[1] ? strlen(syntax->separator) : 1;
}

// Where the cell that goes on at `at` ends: at a separator or a newline.
PORTABLE const char *cell_end(const char *at, const Syntax *syntax) {
    while (syntax->aligned && *at != '\n' && !is_blank(*at)) {
        at++;
    }
    for (char first = *syntax->separator; !syntax->aligned; at++) {
        while (*at != first && *at != '\n') {
            at++;
        }
        if (*at == '\n' || !syntax->separator[1] || text_starts_with(at, syntax->separator)) {
            break;
        }
    }
    return at;
}

// The start of the cell after one that ends at *at. At a record's end it is NULL, and *at is the
// newline.
PORTABLE const char *next_cell(const char **at, const Syntax *syntax) {
    *at = syntax->aligned ? after_padding(*at, syntax) : *at;
    return **at == '\n' ? NULL : syntax->aligned ? *at : *at + separator_bytes(syntax);
}

// What the quotes of one line make of it.
typedef struct LineShape {
    int cells;
    bool faulty;
    const char *open; // a quote that the line does not close, or NULL
} LineShape;

static LineShape line_shape(const char *at, const char *newline, const Syntax *syntax,
                            bool quotes) {
    LineShape shape = {0};
    for (const char *cell = at; cell; cell = next_cell(&at, syntax)) {
        const char *start = after_padding(cell, syntax);
        const char *close = quotes && *start == '"' ? closing_quote(start, newline) : start;
        shape.cells++;
        if (!close) {
            shape.open = start;
            break;
        }
        at = cell_end(close, syntax);
        shape.faulty |= close > start && after_padding(close + 1, syntax) < at;
    }
    return shape;
}

// The newline of the first line from *at on that is not empty, and in *at its start; or NULL.
static const char *next_filled_line(const char **at, const char *end) {
    while (*at < end && (**at == '\n' || **at == '\r')) {
        ++*at;
    }
    return memchr(*at, '\n', (size_t)(end - *at));
}

bool record_looks_like_rows(const char *at, const char *end, const Syntax *syntax, int width) {
    for (int line = 0; line < 2; line++) {
        const char *newline = next_filled_line(&at, end);
        if (!newline || line_shape(at, newline, syntax, false).cells != width) {
            return false;
        }
        at = newline + 1;
    }
    return true;
}

typedef enum QuoteMeaning { QUOTES_HOLD, QUOTES_STRAY, QUOTES_STRAY_SO_FAR } QuoteMeaning;

// See Syntax.width. The last result is for a text that ends before it shows which.
static QuoteMeaning judge_quotes(const char *at, const char *end, const Syntax *syntax) {
    const char *newline = syntax->width ? memchr(at, '\n', (size_t)(end - at)) : NULL;
    if (!newline || line_shape(at, newline, syntax, false).cells != syntax->width) {
        return QUOTES_HOLD;
    }
    LineShape shape = line_shape(at, newline, syntax, true);
    if (shape.faulty || !shape.open) {
        return shape.faulty || shape.cells != syntax->width ? QUOTES_STRAY : QUOTES_HOLD;
    }
    for (at = newline + 1; (newline = next_filled_line(&at, end)); at = newline + 1) {
        if (line_shape(at, newline, syntax, false).cells == syntax->width) {
            return QUOTES_STRAY;
        }
        if (closing_quote(at - 1, newline)) {
            return QUOTES_HOLD;
        }
    }
    return QUOTES_STRAY_SO_FAR;
}

// Adds a quoted cell's text to `unquoted`, with LF for CRLF, and returns where the cell ends.
static const char *take_quoted(Record *record, const char *open, const char *end,
                               const Syntax *syntax) {
    const char *close = closing_quote(open, end);
    if (!close) {
        record->fault =
            "a quote is opened and never closed; data.quotes=none makes it an ordinary character";
        return memchr(open, '\n', (size_t)(end - open));
    }
    decoder_reserve(&record->unquoted, (size_t)(close - open));
    for (const char *c = open + 1; c < close; c += 1 + (*c == '"')) {
        record->lines += *c == '\n';
        record->unquoted.chars[record->unquoted.length] = *c;
        record->unquoted.length += *c != '\r' || c[1] != '\n';
    }
    const char *stop = cell_end(close + 1, syntax);
    if (stop > close + 1 && after_padding(close + 1, syntax) < stop) {
        record->fault =
            "there is text after a closing quote; a quote inside a cell is written twice, "
            "unless data.quotes is none";
    }
    return stop;
}

static bool is_wholly_quoted(const char *start, const Syntax *syntax) {
    const char *stop = cell_end(start, syntax), *close = closing_quote(start, stop);
    return close && after_padding(close + 1, syntax) >= stop;
}

// Among `stray` quotes, a cell that is quoted whole is still the same value as in other rows.
static const char *split_cells(Record *record, const char *at, const char *end,
                               const Syntax *syntax, bool stray) {
    record->fault = NULL;
    record->lines = 1;
    record->count = 0;
    record->unquoted.length = 0;
    for (const char *cell = at; cell; cell = next_cell(&at, syntax)) {
        const char *start = after_padding(cell, syntax);
        size_t before = record->unquoted.length;
        bool quoted =
            *start == '"' && !syntax->no_quotes && (!stray || is_wholly_quoted(start, syntax));
        at = quoted ? take_quoted(record, start, end, syntax) : cell_end(start, syntax);
        record_add(record, quoted ? (Cell){.at = NULL, .length = record->unquoted.length - before}
                                  : (Cell){.at = start, .length = (size_t)(at - start)});
    }
    decoder_reserve(&record->unquoted, 0);
    const char *next = record->unquoted.chars;
    for (Cell *cell = record->cells; cell < record->cells + MIN(record->count, MOST_CELLS);
         cell++) {
        if (!cell->at) {
            cell->at = next;
            next += cell->length;
        }
    }
    return at + 1;
}

static const char *split_in_general(Record *record, const char *at, const char *end,
                                    const Syntax *syntax) {
    const char *next = split_cells(record, at, end, syntax, false);
    bool doubtful = record->fault || record->lines > 1 || record->count != syntax->width;
    return doubtful && !syntax->no_quotes && judge_quotes(at, end, syntax) != QUOTES_HOLD
               ? split_cells(record, at, end, syntax, true)
               : next;
}

const char *record_split(Record *record, const char *at, const char *end, const Syntax *syntax) {
    record->fault = NULL;
    record->lines = 1;
    if (syntax->aligned || syntax->separator[1]) {
        return split_in_general(record, at, end, syntax);
    }
    char separator = *syntax->separator;
    const char *start = at;
    int count = 0;
    for (const char *block = at;; block += 64) {
        uint64_t newlines = find_bytes(block, '\n'), in_line = (newlines - 1) & ~newlines;
        if (find_bytes(block, '"') & in_line && !syntax->no_quotes) {
            return split_in_general(record, at, end, syntax);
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

// Whether all quotes of a line, from its first, plainly begin cells and are closed. This is quicker
// than line_shape.
static bool closes_its_quotes(const char *quote, const char *line, const char *newline,
                              const Syntax *syntax) {
    while (quote && !syntax->separator[1] && !syntax->aligned &&
           (quote == line || quote[-1] == *syntax->separator)) {
        const char *close = closing_quote(quote, newline);
        if (!close) {
            return false;
        }
        quote = newline - close > 2 && close[2] == '"' && close[1] != '"'
                    ? close + 2
                    : memchr(close + 1, '"', (size_t)(newline - close - 1));
    }
    return !quote;
}

// The end of the record at `at`, whose first quote is `quote`, or NULL if the text ends before that
// can be told. `end` follows a newline.
static const char *record_end(const char *at, const char *quote, const char *end,
                              const Syntax *syntax) {
    const char *newline = memchr(at, '\n', (size_t)(end - at));
    const char *open = closes_its_quotes(quote, at, newline, syntax)
                           ? NULL
                           : line_shape(at, newline, syntax, true).open;
    QuoteMeaning meaning = open ? judge_quotes(at, end, syntax) : QUOTES_HOLD;
    if (meaning != QUOTES_HOLD) {
        return meaning == QUOTES_STRAY ? newline + 1 : NULL;
    }
    while (open) {
        const char *close = closing_quote(open, end);
        if (!close) {
            return NULL;
        }
        newline = close > newline ? memchr(close, '\n', (size_t)(end - close)) : newline;
        const char *stop = cell_end(close, syntax), *cell = next_cell(&stop, syntax);
        open = cell ? line_shape(cell, newline, syntax, true).open : NULL;
    }
    return newline + 1;
}

size_t records_whole(const char *text, size_t length, const Syntax *syntax) {
    const char *last = memrchr(text, '\n', length), *end = last ? last + 1 : text, *at = text;
    for (const char *quote; !syntax->no_quotes && (quote = memchr(at, '"', (size_t)(end - at)));) {
        const char *newline = memrchr(at, '\n', (size_t)(quote - at)),
                   *start = newline ? newline + 1 : at;
        at = record_end(start, quote, end, syntax);
        if (!at) {
            return (size_t)(start - text);
        }
    }
    return (size_t)(end - text);
}
