#include "data/text/dialect.h"

#include "data/rows/criteo.h"

enum { SAMPLE_RECORDS = 1000, MOST_TITLE_LINES = 30, CRITEO_FEATURES = CRITEO_DENSE + CRITEO_IDS };

// It has a scope of its own, since most samples are dropped at once.
static TextSample take_sample(const char *text, size_t length, char separator) {
    Scope *scope = scope_open();
    TextSample sample = {.records = NEW(Names, SAMPLE_RECORDS),
                         .starts = NEW(size_t, SAMPLE_RECORDS + 1)};
    Record record = {0};
    for (const char *at = text; at < text + length && sample.count < SAMPLE_RECORDS;) {
        sample.starts[sample.count] = (size_t)(at - text);
        at = record_split(&record, at, text + length, separator);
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

// The wanted names decide, and then how many lines agree on a width. In a tie the earlier
// candidate wins, as commas and bars also occur inside cells.
static void choose_separator(Dialect *dialect, const char *text, size_t length, const Names *wanted,
                             char given) {
    char candidates[] = "\t;,|";
    int best = -1;
    if (given) {
        candidates[0] = given;
        candidates[1] = '\0';
    }
    for (const char *separator = candidates; *separator; separator++) {
        TextSample sample = take_sample(text, length, *separator);
        int found, votes, width = usual_width(&sample, 0, &votes);
        int header = find_named_header(&sample, wanted, &found);
        // A header of one name stands over one column, whatever the cells below it hold.
        bool fits = header >= 0 && sample.records[header].count == width;
        int score = (2 * found + fits) * (SAMPLE_RECORDS + 1) + (width > 1 ? votes : 0);
        Names *dropped = score > best ? dialect->sample.records : sample.records;
        if (score > best) {
            best = score;
            dialect->sample = sample;
            dialect->separator = *separator;
        }
        scope_free(dropped ? scope_of(dropped) : NULL);
    }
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

// Names are not numbers, and do not recur below; or they count from 0, as pandas's do by default.
static bool looks_like_header(const TextSample *sample, int index) {
    const Names *record = &sample->records[index];
    bool counting = record->count > 8, words = filled_cells(record) >= record->count - 2;
    for (int c = 0; c < record->count; c++) {
        const char *name = record->items[c];
        uint64_t value;
        counting &= cell_whole(cell_of(name), &value) && value == (uint64_t)c;
        words &= !is_number(name);
        int repeats = 0;
        for (int r = index + 1; words && *name && r < sample->count; r++) {
            const Names *other = &sample->records[r];
            repeats += c < other->count && strcmp(other->items[c], name) == 0 &&
                       !names_equal(other, record);
        }
        words &= repeats == 0;
    }
    return counting || words;
}

// Sets `has_header`, and returns the header's record, or else the first of the data.
static int find_start(Dialect *dialect, const ImportSpec *spec, const Names *wanted) {
    const TextSample *sample = &dialect->sample;
    int found, votes, width = usual_width(sample, 0, &votes), first = 0;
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

int dialect_sample_rows(const Dialect *dialect) {
    return dialect->sample.count - dialect->first_row;
}

Cell dialect_cell(const Dialect *dialect, int row, int column) {
    const Names *record = &dialect->sample.records[dialect->first_row + row];
    return cell_of(record->count == dialect->heading.names.count ? record->items[column] : "");
}

static bool is_filled(Cell cell) {
    return cell.length > 0;
}

static bool is_binary(Cell cell) {
    uint64_t value;
    return cell_boolean(cell) >= 0 || (cell_whole(cell, &value) && value + 1 <= 2);
}

static bool is_hash(Cell cell) {
    uint64_t id;
    return cell.length == 8 && !cell_id(cell, ID_HEX, &id);
}

static bool is_long(Cell cell) {
    return cell.length > 2;
}

static int count_cells(const Dialect *dialect, int first, int columns, bool (*test)(Cell)) {
    int count = 0;
    for (int row = 0; row < dialect_sample_rows(dialect); row++) {
        for (int c = first; c < first + columns; c++) {
            count += test(dialect_cell(dialect, row, c));
        }
    }
    return count;
}

static bool mostly(const Dialect *dialect, int first, int columns, bool (*test)(Cell)) {
    return 2 * count_cells(dialect, first, columns, test) >
           count_cells(dialect, first, columns, is_filled);
}

// Before the 39 features there may be a label, a row id, or both.
static void recognise_by_content(Dialect *dialect) {
    int width = dialect->heading.names.count;
    if (width > CRITEO_FEATURES && count_cells(dialect, width - 1, 1, is_filled) == 0 &&
        mostly(dialect, width - 1 - CRITEO_IDS, 1, is_hash)) {
        width--; // every line ends in a separator
    }
    int first = width - CRITEO_FEATURES;
    if (first < 0 || first > 2 ||
        ((dialect->has_header || first == 2) &&
         !mostly(dialect, first + CRITEO_DENSE, CRITEO_IDS, is_hash))) {
        return;
    }
    int id = -1, label = first - 1;
    if (first == 2) {
        label = mostly(dialect, 0, 1, is_binary) && !mostly(dialect, 1, 1, is_binary) ? 0 : 1;
        id = 1 - label;
    } else if (first == 1 && !mostly(dialect, 0, 1, is_binary)) {
        bool distinct = true;
        for (int row = 1; row < dialect_sample_rows(dialect); row++) {
            for (int other = MAX(row - 32, 0); other < row; other++) {
                distinct &=
                    !cell_equals(dialect_cell(dialect, row, 0), dialect_cell(dialect, other, 0).at);
            }
        }
        if (distinct && (dialect_sample_rows(dialect) > 4 || mostly(dialect, 0, 1, is_long))) {
            id = 0;
            label = -1;
        }
    }
    heading_set_criteo(&dialect->heading, id, label, first);
}

// Adds a last column without a name if every row ends in a separator, and drops it if only the
// header does.
static void fit_width(Dialect *dialect, int width) {
    Names *names = &dialect->heading.names;
    if (width == names->count + 1) {
        names_add(names, "");
        if (count_cells(dialect, width - 1, 1, is_filled) > 0 || dialect_sample_rows(dialect) < 2) {
            names->count--;
        }
    } else if (width == names->count - 1 && width > 0 && !*names->items[width]) {
        names->count--;
    }
}

// A header with only some of Criteo's names lacks a column, so its columns cannot go by position.
static bool has_criteo_names(const Names *names) {
    return schema_find(names, "I1") >= 0 || schema_find(names, "C1") >= 0 ||
           (names->count == CRITEO_FEATURES && schema_find(names, "label") >= 0);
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
    if (!dialect->heading.criteo.count && !given && !has_criteo_names(names)) {
        recognise_by_content(dialect);
    }
}

Dialect dialect_detect(const char *text, size_t length, const ImportSpec *spec, const char *name) {
    Dialect dialect = {0};
    Names wanted = spec->columns.count ? names_copy(&spec->columns) : roles_wanted_names(spec);
    choose_separator(&dialect, text, length, &wanted, spec->separator);
    if (dialect.sample.count == 0) {
        fail(EXIT_INPUT, "%s: the file is empty", name);
    }
    int start = find_start(&dialect, spec, &wanted);
    dialect.first_row = start + dialect.has_header;
    dialect.data_start = dialect.sample.starts[start];
    if (dialect.has_header) {
        const char *header = text + dialect.data_start;
        dialect.data_start =
            (size_t)(record_split(&(Record){0}, header, text + length, dialect.separator) - text);
    }
    name_columns(&dialect, spec, start);
    if (dialect.heading.names.count >= MOST_CELLS) {
        fail(EXIT_INPUT, "%s: a line has more columns than the limit of %d", name, MOST_CELLS - 1);
    }
    return dialect;
}
