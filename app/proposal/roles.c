#include "app/proposal/guess.h"
#include "app/proposal/names.h"

#include <strings.h>

enum { FEW_VALUES = 32, MOST_DATE_BYTES = 12, MOST_NAME_BYTES = 200, LEAST_MIRRORED_ROWS = 100 };

bool guess_is_nameable(const DataStats *stats, int column) {
    const char *name = stats->columns[column].name;
    for (int c = 0; c < stats->column_count; c++) {
        if (c != column && strcmp(stats->columns[c].name, name) == 0) {
            return false;
        }
    }
    return *name && strlen(name) <= MOST_NAME_BYTES;
}

static bool holds_epoch_times(const ColumnStats *column, Names *doubts) {
    bool named = name_means(column->name, MEANS_TIME);
    if (!is_numeric(column) || name_means(column->name, MEANS_ID)) {
        return false;
    }
    if (named) { // 0 may stand for never
        return 2 * column->text.epoch_times > column->items;
    }
    bool times = column->text.epoch_times == column->items && column->most < 7 * column->least &&
                 !name_means(column->name, MEANS_ENTITY) && !name_means(column->name, MEANS_AMOUNT);
    if (times) {
        DOUBT(doubts,
              "unsure whether '%s' holds times since 1970, for which it is left out; if "
              "they are ids, add it to data.sparse",
              column->name);
    }
    return times;
}

// 20240501103000 is a time too.
static bool holds_dates(const ColumnStats *column) {
    return 2 * column->text.times > column->present ||
           (is_numeric(column) && column->least > 1e7 && name_means(column->name, MEANS_TIME));
}

// A few words among amounts, such as "free" or "inf", stand for a missing one.
static bool has_stray_words(const ColumnStats *column) {
    return column->numbers < column->items && 10 * column->numbers >= 9 * column->items &&
           column->text.words.count <= STATS_WORDS && column->text.longest < STATS_VALUE_BYTES;
}

static Role role_of_numbers(const ColumnStats *column, Names *doubts) {
    const char *name = column->name;
    bool fractions = column->fractions || column->text.grouped_by_commas;
    if (name_means(name, MEANS_ID)) {
        return ROLE_SPARSE;
    }
    if (fractions || name_means(name, MEANS_AMOUNT)) {
        return ROLE_DENSE;
    }
    if (name_means(name, MEANS_ENTITY) || name_means(name, MEANS_CATEGORY) ||
        values_of(column) <= FEW_VALUES || column->least > 1e7 || stats_is_unique(column)) {
        return ROLE_SPARSE;
    }
    // Ids that were numbered leave few gaps.
    bool numbered = (column->least == 0 || column->least == 1) &&
                    column->most < 1.2 * (double)values_of(column);
    DOUBT(doubts,
          "unsure whether the whole numbers of '%s' are %s, as they are taken here; if "
          "they are %s, move it to data.%s",
          name, numbered ? "ids" : "amounts", numbered ? "amounts" : "ids",
          numbered ? "dense" : "sparse");
    return numbered ? ROLE_SPARSE : ROLE_DENSE;
}

// A column that is unique per row is proposed as the row id.
static ColumnGuess guess_column(const ColumnStats *column, bool semicolons, Names *doubts) {
    ColumnGuess guess = {.role = ROLE_NONE};
    if (values_of(column) < 2 || holds_epoch_times(column, doubts)) {
        return guess;
    }
    if (holds_dates(column)) { // dates that recur make ids, and timestamps do not
        bool recur = 20 * values_of(column) < column->present;
        bool short_enough = column->text.longest <= MOST_DATE_BYTES;
        guess.role =
            recur && short_enough && !has_id_faults(column, NULL) ? ROLE_SPARSE : ROLE_NONE;
        return guess;
    }
    if (guess_list(column, semicolons, &guess, doubts)) {
        return guess;
    }
    bool stray = has_stray_words(column);
    guess.role = is_numeric(column) || stray ? role_of_numbers(column, doubts) : ROLE_SPARSE;
    if (guess.role == ROLE_DENSE && stray) {
        guess.missing = &column->text.words;
        DOUBT(doubts,
              "unsure whether '%s' means a missing value in '%s'; data.missing says so here",
              names_join(guess.missing, "' or '"), column->name);
    } else if (guess.role == ROLE_SPARSE && stats_is_unique(column) &&
               !name_means(column->name, MEANS_ENTITY)) {
        guess.role = ROLE_ROW_ID;
    } else if (guess.role == ROLE_SPARSE && has_id_faults(column, NULL)) {
        guess.role = ROLE_NONE;
        DOUBT(doubts,
              "'%s' is left out, as some of its ids are damaged, or were rounded when they "
              "were saved as floats; save them as integers or text",
              column->name);
    }
    return guess;
}

static bool is_called(const char *name, const char *wanted) {
    return wanted && strcasecmp(name, wanted) == 0;
}

// The role that a key has given the column, or ROLE_NONE. A group may be a feature too.
static Role given_role(const ImportSpec *spec, const char *name) {
    for (int l = 0; l < spec->label_count; l++) {
        if (is_called(name, spec->labels[l].column)) {
            return ROLE_LABEL;
        }
    }
    return is_called(name, spec->weight)                        ? ROLE_WEIGHT
           : spec->dense && schema_find(spec->dense, name) >= 0 ? ROLE_DENSE
           : schema_find(&spec->row_id, name) >= 0              ? ROLE_ROW_ID
                                                                : ROLE_NONE;
}

// Such as `nonclk` beside `clk`. Only if it is named like the label is it surely no feature.
static void check_mirror(const ColumnStats *column, const ColumnStats *label, ColumnGuess *guess,
                         Names *doubts) {
    if (guess->role < ROLE_DENSE || label->present < LEAST_MIRRORED_ROWS ||
        label->text.many_values || label->values.count < 2 ||
        column->text.pattern != label->text.pattern) {
        return;
    }
    bool named = name_means(column->name, MEANS_OUTCOME) ||
                 (strlen(label->name) > 2 && strcasestr(column->name, label->name));
    guess->role = named ? ROLE_NONE : guess->role;
    DOUBT(doubts, "'%s' tells the label '%s' in every row, and %s", column->name, label->name,
          named ? "is left out" : "must be left out unless it is known before the label");
}

// A model needs a feature. Where none is left, the first column that can be read stands in.
static void ensure_feature(const DataStats *stats, ColumnGuess *guesses, Names *doubts) {
    int spare = -1;
    for (int c = stats->column_count - 1; c >= 0; c--) {
        const ColumnStats *column = &stats->columns[c];
        if (guesses[c].role >= ROLE_DENSE) {
            return;
        }
        bool readable =
            !column->text.is_typed_list && (is_numeric(column) || !has_id_faults(column, NULL));
        bool unused = guesses[c].role == ROLE_NONE || guesses[c].role == ROLE_ROW_ID;
        spare = unused && readable && guess_is_nameable(stats, c) ? c : spare;
    }
    if (spare < 0) {
        DOUBT(doubts, "no column can be a feature, so there is nothing to train on");
        return;
    }
    const ColumnStats *column = &stats->columns[spare];
    guesses[spare] = (ColumnGuess){.role = has_id_faults(column, NULL) ? ROLE_DENSE : ROLE_SPARSE};
    DOUBT(doubts, "no column looks like a feature, so '%s' stands in", column->name);
}

ColumnGuess *guess_roles(const DataStats *stats, const ImportSpec *spec, int label, Names *doubts) {
    ColumnGuess *guesses = NEW(ColumnGuess, stats->column_count);
    bool has_row_id = spec->row_id.count > 0;
    for (int c = 0; c < stats->column_count; c++) {
        const ColumnStats *column = &stats->columns[c];
        ColumnGuess *guess = &guesses[c];
        guess->role = c == label ? ROLE_LABEL : given_role(spec, column->name);
        if (guess->role != ROLE_NONE || !*column->name) {
            continue;
        }
        if (!guess_is_nameable(stats, c)) {
            DOUBT(doubts,
                  "column %d is left out, as its name '%.40s' is too long or not its alone; "
                  "rename it",
                  c + 1, column->name);
            continue;
        }
        *guess = guess_column(column, is_separated_by(stats, ";"), doubts);
        if ((guess->role == ROLE_ROW_ID && has_row_id) ||
            (guess->role == ROLE_DENSE && spec->dense)) {
            *guess = (ColumnGuess){.role = ROLE_NONE};
        }
        if (label >= 0) {
            check_mirror(column, &stats->columns[label], guess, doubts);
        }
        has_row_id |= guess->role == ROLE_ROW_ID;
    }
    ensure_feature(stats, guesses, doubts);
    return guesses;
}
