// The guesses that a proposal is made of. Each adds what it is unsure of to `doubts`.
//
//   label.c     which column is the label, and how its values are read
//   lists.c     whether a column's cells are lists, and of what
//   roles.c     what each of the other columns is
#pragma once

#include "data/stats/column_stats.h"

typedef struct ColumnGuess {
    Role role;             // ROLE_NONE if it is left out
    const ListStats *list; // if its cells are lists
    const char *separator; // of those; NULL if they need none
    const Names *missing;  // words among its numbers; or NULL
} ColumnGuess;

typedef struct LabelGuess {
    LabelRule rule;
    Names positive;
    const char *reason; // for the rule, as a comment; or NULL
    int64_t unlabelled; // rows
    bool blank_is_zero; // an empty cell is class 0
    double click_rate;  // NaN unless there are two classes
} LabelGuess;

// The column of an unknown table, or -1 if none could be a label.
int guess_label_column(const DataStats *stats, const ImportSpec *spec, Names *doubts);

// `classes` is the number of those that a file has named. What `given` says is kept.
LabelGuess guess_label(const ColumnStats *column, int classes, const LabelSpec *given,
                       Names *doubts);

// Returns whether the column holds lists or free text, and then fills in `guess`.
bool guess_list(const ColumnStats *column, bool semicolons, ColumnGuess *guess, Names *doubts);

// Of each column of an unknown table.
ColumnGuess *guess_roles(const DataStats *stats, const ImportSpec *spec, int label, Names *doubts);

// Whether a config can name the column.
bool guess_is_nameable(const DataStats *stats, int column);

#define DOUBT(doubts, ...) (*APPEND((doubts)->items, (doubts)->count) = text_format(__VA_ARGS__))

static inline int64_t values_of(const ColumnStats *column) {
    return distinct_count(&column->distinct);
}

// Whether some of the column's values, or of the items of its `list`, cannot be ids.
static inline bool has_id_faults(const ColumnStats *column, const ListStats *list) {
    double largest = list ? fmax(-list->least, list->most) : fmax(-column->least, column->most);
    return (list ? list->id_faults : column->text.id_faults) > 0 ||
           (column->text.float_bits > 0 && largest >= ldexp(1, column->text.float_bits));
}

static inline bool is_separated_by(const DataStats *stats, const char *separator) {
    return stats->separator && text_equals(stats->separator, separator);
}

static inline bool is_numeric(const ColumnStats *column) {
    return column->items > 0 && column->numbers == column->items;
}
