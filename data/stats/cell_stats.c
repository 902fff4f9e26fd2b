// The cells of a column without a role: what each looks like.
#include "data/rows/ids.h"
#include "data/rows/lists.h"
#include "data/rows/times.h"
#include "data/stats/column_stats.h"
#include "runtime/base/random.h"

#include <ctype.h>
#include <strings.h>

// Seconds, or thousandths, millionths or billionths of them, from 1980 to 2065.
static bool is_epoch_time(double value) {
    for (int unit = 0; unit < 3 && value >= 3e9; unit++) {
        value /= 1000;
    }
    return value >= 3.15e8 && value < 3e9;
}

// Whether `cell` has the pattern at `at`, in which 9 is a digit and / is any of -/.
static bool matches(Cell cell, size_t at, const char *pattern) {
    for (; *pattern && at < cell.length; pattern++, at++) {
        char c = cell.at[at];
        if (!(*pattern == '9'   ? isdigit((unsigned char)c)
              : *pattern == '/' ? c == '-' || c == '/' || c == '.'
                                : c == *pattern)) {
            return false;
        }
    }
    return !*pattern && (at == cell.length || !isdigit((unsigned char)cell.at[at]));
}

static bool is_month(Cell word) {
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    for (int m = 0; word.length >= 3 && m < COUNT_OF(months); m++) {
        if (word.length <= strlen(months[m]) && strncasecmp(word.at, months[m], word.length) == 0) {
            return true;
        }
    }
    return false;
}

// May 5, 2024 and Sun, 05 May 2024 10:00:00 GMT, but not a title with a month and a year in it.
static bool spells_date(Cell cell) {
    bool month = false, year = false;
    int others = 0;
    for (size_t at = 0, end; at < cell.length; at = MAX(end, at + 1)) {
        for (end = at; end < cell.length && isalpha((unsigned char)cell.at[end]);) {
            end++;
        }
        Cell word = {.at = cell.at + at, .length = end - at};
        month |= is_month(word);
        others +=
            word.length > 3 && !is_month(word) && strncasecmp(cell.at + end - 3, "day", 3) != 0;
        year |= matches(cell, at, "1999") || matches(cell, at, "2099");
    }
    return month && year && others == 0;
}

static bool is_time(Cell cell) {
    static const char *const starts[] = {"9999/99/99",  "9999/9/99", "9999/99/9", "9999/9/9",
                                         "99/99/9999",  "9/99/9999", "99/9/9999", "9/9/9999",
                                         "99 99, 9999", "99 9, 9999"};
    static const char *const clocks[] = {"9:99",    "99:99",    "9:99 AM",
                                         "9:99 PM", "99:99 AM", "99:99 PM"};
    TimeValue time;
    if (cell.length < 4 || cell.length > 40 || memchr(cell.at, '|', cell.length)) {
        return false;
    }
    bool found = time_parse(cell, &time);
    for (int i = 0; i < COUNT_OF(starts); i++) {
        found |= matches(cell, 0, starts[i]);
    }
    for (int i = 0; i < COUNT_OF(clocks); i++) {
        found |= cell.length == strlen(clocks[i]) && matches(cell, 0, clocks[i]);
    }
    for (size_t at = 6; at <= 8; at++) { // after a date with a short year
        found |=
            (matches(cell, at, " 9:99") || matches(cell, at, " 99:99")) && memchr(cell.at, '/', at);
    }
    return found || (memchr(cell.at, ' ', cell.length) && spells_date(cell));
}

// It keeps the first values as they are written, which labels need.
static void count_value(ColumnStats *column, Cell cell) {
    TextStats *text = &column->text;
    if (text->many_values) {
        return;
    }
    uint64_t hash = id_of_bytes(cell);
    int found = 0;
    while (found < column->values.count && text->value_hashes[found] != hash) {
        found++;
    }
    text->many_values = found == STATS_VALUES;
    if (found == column->values.count && !text->many_values) {
        text->value_hashes[found] = hash;
        *APPEND(column->values.items, column->values.count) =
            cell_copy((Cell){.at = cell.at, .length = MIN(cell.length, STATS_VALUE_BYTES)});
    }
    if (!text->many_values) {
        column->value_counts[found]++;
        text->pattern = hash_pair(text->pattern, (uint64_t)found);
    }
}

static void count_number(ColumnStats *column, Cell cell, double value) {
    TextStats *text = &column->text;
    uint64_t whole;
    stats_count_number(column, value);
    text->epoch_times += is_epoch_time(value);
    if (memchr(cell.at, ',', cell.length) || memchr(cell.at, '.', cell.length)) {
        text->decimals[cell_decimal(cell)]++;
        text->grouped_by_commas += cell_grouped(cell, ',', &whole);
        text->grouped_by_points += cell_grouped(cell, '.', &whole);
    }
}

static void count_word(ColumnStats *column, Cell cell) {
    TextStats *text = &column->text;
    text->booleans += cell_boolean(cell) >= 0;
    text->times += is_time(cell);
    if (text->words.count <= STATS_WORDS) {
        AUTO_FREE char *word =
            cell_copy((Cell){.at = cell.at, .length = MIN(cell.length, STATS_VALUE_BYTES)});
        if (names_find(&text->words, word) < 0) {
            names_add(&text->words, word);
        }
    }
}

void stats_count_cell(ColumnStats *column, Cell cell, const ImportSpec *spec) {
    TextStats *text = &column->text;
    bool question = cell_equals(cell, "?");
    if (question || import_is_missing(spec, cell)) {
        column->missing++;
        text->blanks += cell.length == 0;
        if (question || cell_equals(cell, "none") || !cell_is_missing(cell, NULL)) {
            text->may_be_classes++;
            count_value(column, cell);
        }
        return;
    }
    column->present++;
    column->items++;
    text->longest = MAX(text->longest, (int64_t)cell.length);
    text->printed_lists += list_is_printed(cell);
    double value;
    if (stats_number_of(cell, spec, &value)) {
        count_number(column, cell, value);
    } else {
        count_word(column, cell);
    }
    list_stats_add(text->lists, &column->distinct, cell, spec);
    uint64_t id;
    text->id_faults += !stats_id_of(cell, spec, &id);
    distinct_add(&column->distinct, id);
    count_value(column, cell);
}
