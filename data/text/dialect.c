#include "data/text/dialect.h"

#include "data/rows/criteo.h"
#include "data/text/sparse_formats.h"
#include "runtime/base/name_map.h"

#define NOT_HEX "ghijklmnopqrstuvwxyzGHIJKLMNOPQRSTUVWXYZ_"

enum { MOST_TITLE_LINES = 30 };

// It has a scope of its own, since most samples are dropped at once.
static TextSample take_sample(const char *text, size_t length, const Syntax *syntax) {
    Scope *scope = scope_open();
    TextSample sample = {.records = NEW(Names, SAMPLE_ROWS),
                         .starts = NEW(size_t, SAMPLE_ROWS + 1)};
    Record record = {0};
    for (const char *at = text; at < text + length && sample.count < SAMPLE_ROWS;) {
        sample.starts[sample.count] = (size_t)(at - text);
        at = record_split(&record, at, text + length, syntax);
        if (record_is_blank(&record)) {
            continue;
        }
        Names *cells = &sample.records[sample.count++];
        *cells = (Names){.items = NEW(char *, MIN(record.count, MOST_CELLS)),
                         .count = MIN(record.count, MOST_CELLS)};
        for (int c = 0; c < cells->count; c++) {
            cells->items[c] = cell_copy(cell_trim(record.cells[c]));
        }
        sample.starts[sample.count] = (size_t)(at - text);
    }
    scope_close(scope);
    return sample;
}

static bool is_number(const char *text) {
    double value;
    return !cell_number(cell_of(text), DECIMAL_POINT, &value);
}

// The most common number of cells from record `first` on, and in *votes how many have it. A width
// of Criteo's wins a tie, and otherwise the greater.
static int usual_width(const TextSample *sample, int first, int *votes) {
    int width = 0, best = 0;
    *votes = 0;
    for (int r = first; r < MIN(sample->count, first + 100); r++) {
        int cells = sample->records[r].count, same = 0;
        for (int other = first; other < sample->count; other++) {
            same += sample->records[other].count == cells;
        }
        int score = 2 * same + (cells == CRITEO_FEATURES + 1);
        if (score > best || (score == best && cells > width)) {
            best = score;
            width = cells;
            *votes = same;
        }
    }
    return width;
}

// The early record that holds most of the wanted names, or -1; and in *found how many.
static int find_named_header(const TextSample *sample, const Names *wanted, int *found) {
    int header = -1;
    *found = 0;
    for (int r = 0; r < MIN(sample->count, MOST_TITLE_LINES); r++) {
        int matches = 0;
        for (int i = 0; i < MIN(wanted->count, 64); i++) {
            matches += schema_find(&sample->records[r], wanted->items[i]) >= 0;
        }
        header = matches > *found ? r : header;
        *found = MAX(matches, *found);
    }
    return header;
}

// A way to split the text, and how well it fits.
typedef struct Candidate {
    Syntax syntax;
    TextSample sample;
    int names,
        votes; // of the wanted ones, twice, and 1 for a line of the right width; agreeing lines
} Candidate;

static void drop_sample(const TextSample *sample) {
    scope_free(sample->records ? scope_of(sample->records) : NULL);
}

static Candidate try_syntax(Syntax syntax, const char *text, size_t length, const Names *wanted,
                            const ImportSpec *spec) {
    int found, votes;
    syntax.no_quotes = spec->quotes == QUOTES_NONE;
    TextSample sample = take_sample(text, length, &syntax);
    int width = usual_width(&sample, 0, &votes);
    if (spec->quotes == QUOTES_AUTO && !TEXT_ANY(text_equals, syntax.separator, ",", ";") &&
        width > 1 && memchr(text, '"', length)) {
        syntax.width = width;
        drop_sample(&sample);
        sample = take_sample(text, length, &syntax);
        width = usual_width(&sample, 0, &votes);
    }
    int header = find_named_header(&sample, wanted, &found);
    // A header of one name stands over one column, whatever the cells below it hold.
    bool fits = header >= 0 ? sample.records[header].count == width
                            : width > 1 && spec->columns.count == width;
    return (Candidate){.syntax = syntax,
                       .sample = sample,
                       .names = 2 * found + fits,
                       .votes = width > 1 ? votes : 0};
}

// The wanted names decide, and then how many lines agree on a width. In a tie the earlier
// candidate wins, as commas and bars also occur inside cells. Blanks occur there so often that they
// must fit far better than any sign.
static void choose_syntax(Dialect *dialect, const char *text, size_t length, const Names *wanted,
                          const ImportSpec *spec) {
    static const Syntax usual[] = {
        {"\t"}, {";"}, {","}, {"::"}, {"|"}, {" "}, {" ", .aligned = true}};
    const Syntax given[] = {{spec->separator}, {" ", .aligned = true}};
    const Syntax *syntaxes = spec->separator ? given : usual;
    int count = !spec->separator ? COUNT_OF(usual) : text_equals(spec->separator, " ") ? 2 : 1;
    Candidate best = {.names = -1};
    for (const Syntax *syntax = syntaxes; syntax < syntaxes + count; syntax++) {
        if (syntax > syntaxes &&
            !memmem(text, length, syntax->separator, strlen(syntax->separator))) {
            continue;
        }
        Candidate tried = try_syntax(*syntax, text, length, wanted, spec);
        bool handicap =
            *syntax->separator == ' ' && syntax > syntaxes && *best.syntax.separator != ' ';
        bool better =
            tried.names > best.names ||
            (tried.names == best.names && tried.votes > best.votes * (handicap ? 2 : 1) &&
             (!handicap || 10 * tried.votes >= 9 * tried.sample.count -
                                                   10 * MIN(MOST_TITLE_LINES, tried.votes / 4)));
        drop_sample(better ? &best.sample : &tried.sample);
        best = better ? tried : best;
    }
    dialect->syntax = best.syntax;
    dialect->sample = best.sample;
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
        int found, named = find_named_header(sample, wanted, &found);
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

// Sets `has_header`, and returns the header's record, or else the first of the data.
static int find_start(Dialect *dialect, const ImportSpec *spec, const Names *wanted) {
    TextSample *sample = &dialect->sample;
    int found, votes, width = usual_width(sample, 0, &votes), first = 0;
    int comment = spec->header == CHOICE_NO || spec->columns.count
                      ? -1
                      : uncomment_header(sample, wanted, width);
    if (comment >= 0) {
        dialect->has_header = true;
        return comment;
    }
    int named = find_named_header(sample, wanted, &found);
    if (spec->header != CHOICE_NO && 2 * found > MIN(wanted->count, 64)) {
        dialect->has_header = true;
        return named;
    }
    while (first < MIN(sample->count - 1, MOST_TITLE_LINES) &&
           looks_like_title(&sample->records[first], width)) {
        first++;
    }
    dialect->has_header =
        spec->header == CHOICE_YES ||
        (spec->header == CHOICE_AUTO && !spec->columns.count && looks_like_header(sample, first));
    // Where the user has named the columns, a line of few words may well be a row.
    bool is_row = !dialect->has_header && spec->columns.count && sample->records[0].count == width;
    return is_row ? 0 : first;
}

static bool rows_end_in_separator(const Dialect *dialect, int width) {
    const TextSample *sample = &dialect->sample;
    for (int r = dialect->first_row; r < sample->count; r++) {
        if (sample->records[r].count == width && *sample->records[r].items[width - 1]) {
            return false;
        }
    }
    return sample->count - dialect->first_row >= 2;
}

// Adds a last column without a name if every row ends in a separator, and drops it if only the
// header does.
static void fit_width(Dialect *dialect, int width) {
    Names *names = &dialect->heading.names;
    if (width == names->count + 1 && rows_end_in_separator(dialect, width)) {
        names_add(names, "");
    } else if (width == names->count - 1 && width > 0 && !*names->items[width]) {
        names->count--;
    }
}

// Rows to predict may come without the labels that data.columns lists.
static void drop_label_columns(Names *names, const ImportSpec *spec, int width) {
    Names rest = names_copy(names);
    for (int l = 0; l < import_wanted_labels(spec); l++) {
        names_remove(&rest, spec->labels[l].column ? spec->labels[l].column : "label");
    }
    *names = rest.count == width ? rest : *names;
}

static void name_columns(Dialect *dialect, const ImportSpec *spec, int start) {
    Names *names = &dialect->heading.names;
    int votes, width = usual_width(&dialect->sample, dialect->first_row, &votes);
    // The user's names replace a header only where the user has said that there is one.
    bool given = spec->columns.count && (!dialect->has_header || spec->header == CHOICE_YES);
    if (given || dialect->has_header) {
        *names = names_copy(given ? &spec->columns : &dialect->sample.records[start]);
        if (given && spec->label_use == LABEL_IGNORED) {
            drop_label_columns(names, spec, width);
        }
        fit_width(dialect, width);
        heading_recognise(&dialect->heading);
    }
    for (int c = 0; !given && !dialect->has_header && c < width; c++) {
        names_add(names, "");
    }
    dialect->has_given_names = given;
}

Dialect dialect_detect(const char *text, size_t length, const ImportSpec *spec, const char *name) {
    Dialect dialect = {0};
    Names wanted = spec->columns.count ? names_copy(&spec->columns) : roles_wanted_names(spec);
    choose_syntax(&dialect, text, length, &wanted, spec);
    if (dialect.sample.count == 0) {
        fail(EXIT_INPUT, "%s: the file is empty", name);
    }
    int start = find_start(&dialect, spec, &wanted);
    dialect.first_row = start + dialect.has_header;
    dialect.data_start = dialect.sample.starts[start];
    if (dialect.has_header) {
        const char *header = text + dialect.data_start;
        dialect.data_start =
            (size_t)(record_split(&(Record){0}, header, text + length, &dialect.syntax) - text);
    }
    name_columns(&dialect, spec, start);
    if (!spec->columns.count) {
        sparse_formats_refuse(text, dialect.sample.starts[dialect.sample.count], name);
    }
    if (dialect.heading.names.count >= MOST_CELLS) {
        fail(EXIT_INPUT, "%s: a line has more columns than the limit of %d", name, MOST_CELLS - 1);
    }
    return dialect;
}
