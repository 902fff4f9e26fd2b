#include "data/text/header.h"

#include "runtime/base/name_map.h"

#define NOT_HEX "ghijklmnopqrstuvwxyzGHIJKLMNOPQRSTUVWXYZ_"

static bool is_number(const char *text) {
    double value;
    return !cell_number(cell_of(text), DECIMAL_POINT, &value);
}

static int filled_cells(const Names *record) {
    int filled = 0;
    for (int c = 0; c < record->count; c++) {
        filled += record->items[c][0] != '\0';
    }
    return filled;
}

// A title begins with words, and has few cells. A damaged first row must not pass for one.
static bool looks_like_title(const Names *record, int width) {
    return !is_number(record->items[0]) &&
           (record->items[0][0] == '#' || 2 * filled_cells(record) <= width) &&
           (record->items[0][0] != '\0' || filled_cells(record) == 1);
}

// As a header is in files that were joined, where its first name may follow a comment's mark.
static bool is_repeated(const Names *record, const Names *other) {
    return other->count == record->count && text_ends_with(other->items[0], record->items[0]) &&
           names_equal(&(Names){.items = record->items + 1, .count = record->count - 1},
                       &(Names){.items = other->items + 1, .count = other->count - 1});
}

static bool recurs_below(const TextSample *sample, int index, int column) {
    const Names *record = &sample->records[index];
    for (const Names *other = record + 1; other < sample->records + sample->count; other++) {
        if (column < other->count && strcmp(other->items[column], record->items[column]) == 0 &&
            !is_repeated(record, other)) {
            return true;
        }
    }
    return false;
}

static bool stands_over_numbers(const TextSample *sample, int index, int column) {
    enum { LEAST_NUMBERS = 3 };
    int numbers = 0;
    for (const Names *other = &sample->records[index + 1]; other < sample->records + sample->count;
         other++) {
        const char *cell = column < other->count ? other->items[column] : "";
        bool number = is_number(cell);
        if (!number && !cell_is_missing(cell_of(cell), NULL)) {
            return false;
        }
        numbers += number;
    }
    return numbers >= LEAST_NUMBERS;
}

// Whether a name that is a whole number is unlike all cells below it: those are no whole numbers,
// or are 0 and 1 where it is neither.
static bool is_unlike_column(const TextSample *sample, int index, int column, uint64_t name) {
    enum { LEAST_ROWS = 20 };
    for (const Names *other = &sample->records[index + 1]; other < sample->records + sample->count;
         other++) {
        uint64_t value;
        if (column < other->count && cell_whole(cell_of(other->items[column]), &value) &&
            (value > 1 || name <= 1)) {
            return false;
        }
    }
    return sample->count - index > LEAST_ROWS;
}

// pandas counts its columns from 0, after the empty name of its index. A few such numbers may also
// be a row.
static bool counts_columns(const TextSample *sample, int index) {
    const Names *record = &sample->records[index];
    int first = !*record->items[0];
    bool unlike =
        record->count > 8 || (first && record->count > 2 && !recurs_below(sample, index, 0));
    for (int c = first; c < record->count; c++) {
        uint64_t value;
        if (strspn(record->items[c], "0123456789") != strlen(record->items[c]) ||
            !cell_whole(cell_of(record->items[c]), &value) || value != (uint64_t)(c - first)) {
            return false;
        }
        unlike = unlike || is_unlike_column(sample, index, c, value);
    }
    return unlike;
}

// Names that are words do not recur below, but for a few, such as `click`, if another stands over a
// column of numbers. That is needed too where some names are numbers, and then all must differ.
static bool looks_like_header(const TextSample *sample, int index) {
    const Names *record = &sample->records[index];
    AUTO(name_map_free) NameMap seen = {0};
    bool numbers = false, distinct = true, over_numbers = false;
    int recurring = 0, most_recurring = MIN(record->count / 2, 3);
    for (int c = 0; c < record->count && recurring <= most_recurring; c++) {
        const char *name = record->items[c];
        distinct &= name_map_enter(&seen, name, c) == c;
        numbers |= is_number(name);
        if (*name && !is_number(name)) {
            recurring += recurs_below(sample, index, c);
            bool may_be_value = cell_is_missing(cell_of(name), NULL) || !strpbrk(name, NOT_HEX);
            over_numbers = over_numbers || (!may_be_value && stands_over_numbers(sample, index, c));
        }
    }
    bool shown = distinct && over_numbers;
    return counts_columns(sample, index) ||
           (filled_cells(record) >= record->count - 2 &&
            (recurring == 0 ? !numbers || shown
                            : recurring <= most_recurring && !numbers && shown));
}

// The names in a line such as "# user,item", as NumPy and others write a header; or none.
static Names commented_names(const Names *record) {
    const char *first = record->items[0];
    size_t mark = text_starts_with(first, "//") ? 2 : strspn(first, "#%");
    Names names = mark ? names_copy(record) : (Names){0};
    if (mark) {
        names.items[0] = cell_copy(cell_trim(cell_of(first + mark)));
    }
    return mark && !*names.items[0] ? (Names){.items = names.items + 1, .count = names.count - 1}
                                    : names;
}

// The last of the first comments that names all columns becomes the header, unless the user calls
// its first column by the mark too, or a line that is no comment is the header. Returns it, or -1.
static int uncomment_header(TextSample *sample, const Names *wanted, int width) {
    int header = -1, end = 0;
    while (end < MIN(sample->count, MOST_TITLE_LINES) &&
           commented_names(&sample->records[end]).items) {
        end++;
    }
    if (end == sample->count || looks_like_header(sample, end)) {
        int found, named = text_sample_find_names(sample, wanted, &found);
        end = named >= 0 && named < end ? end : 0;
    }
    for (int r = end - 1; r >= 0 && header < 0; r--) {
        Names before = sample->records[r];
        sample->records[r] = commented_names(&before);
        if (sample->records[r].count == width && width > 1 &&
            schema_find(wanted, before.items[0]) < 0 &&
            strpbrk(names_join(&sample->records[r], ""), NOT_HEX "abcdefABCDEF") &&
            looks_like_header(sample, r)) {
            header = r;
        } else {
            sample->records[r] = before;
        }
    }
    return header;
}

int header_detect(TextSample *sample, const ImportSpec *spec, const Names *wanted,
                  bool *has_header) {
    int found, votes, width = text_sample_width(sample, 0, &votes), first = 0;
    int comment = spec->header == CHOICE_NO || spec->columns.count
                      ? -1
                      : uncomment_header(sample, wanted, width);
    if (comment >= 0) {
        *has_header = true;
        return comment;
    }
    int named = text_sample_find_names(sample, wanted, &found);
    if (spec->header != CHOICE_NO && 2 * found > MIN(wanted->count, 64)) {
        *has_header = true;
        return named;
    }
    while (first < MIN(sample->count - 1, MOST_TITLE_LINES) &&
           looks_like_title(&sample->records[first], width)) {
        first++;
    }
    *has_header =
        spec->header == CHOICE_YES ||
        (spec->header == CHOICE_AUTO && !spec->columns.count && looks_like_header(sample, first));
    // Where the user has named the columns, a line of few words may well be a row.
    bool is_row = !*has_header && spec->columns.count && sample->records[0].count == width;
    return is_row ? 0 : first;
}
