#include "app/proposal/guess.h"
#include "app/proposal/names.h"
#include "data/rows/classes.h"

#include <strings.h>

enum { FEW_CLASSES = 20, MOST_CLASSES = 1 << 16 };

// How much a column looks like a label. From RANK_RATING on, its name says so.
typedef enum LabelRank {
    RANK_UNFIT,
    RANK_ANY,
    RANK_ATTRIBUTE,
    RANK_AMOUNT,
    RANK_FEW_VALUES,
    RANK_TWO_VALUES,
    RANK_LIKE_RATING,
    RANK_ZERO_ONE,
    RANK_RATING,
    RANK_OUTCOME,
    RANK_NAMED,
    RANK_NAMED_BINARY,
} LabelRank;

static bool is_zero_one(const ColumnStats *column) {
    return column->numbers + column->text.booleans == column->items && !column->fractions &&
           values_of(column) <= 2 &&
           (column->numbers == 0 || (column->least >= -1 && column->most <= 1));
}

// Whole or half stars, up to 5 or 10.
static bool is_like_rating(const ColumnStats *column) {
    return is_numeric(column) && column->least >= 0.5 && column->least <= 2 &&
           (column->most == 5 || column->most == 10) && values_of(column) > 2 &&
           values_of(column) <= 10;
}

static LabelRank rank_by_name(const ColumnStats *column) {
    const char *name = column->name;
    bool two = values_of(column) == 2, few = values_of(column) <= FEW_CLASSES;
    if (name_means(name, MEANS_LABEL)) {
        return two ? RANK_NAMED_BINARY : RANK_NAMED;
    }
    if (name_means(name, MEANS_ID)) {
        return RANK_ANY;
    }
    if (two && name_means(name, MEANS_OUTCOME)) {
        return RANK_OUTCOME;
    }
    if (name_means(name, MEANS_RATING) && is_numeric(column) && values_of(column) > 1 &&
        (few || strcasecmp(name, "rating") == 0)) {
        return RANK_RATING;
    }
    if (strcasecmp(name, "y") == 0 || strcasecmp(name, "class") == 0) {
        return RANK_LIKE_RATING;
    }
    return name_means(name, MEANS_ATTRIBUTE) ? RANK_ATTRIBUTE
           : name_means(name, MEANS_ENTITY)  ? RANK_ANY
                                             : RANK_UNFIT;
}

static LabelRank rank_column(const ColumnStats *column) {
    const TextStats *text = &column->text;
    if (column->present == 0 || text->longest > STATS_VALUE_BYTES || text->is_typed_list ||
        2 * text->printed_lists > column->present ||
        (!is_numeric(column) && values_of(column) > MOST_CLASSES)) {
        return RANK_UNFIT;
    }
    LabelRank named = rank_by_name(column);
    bool complete = 20 * column->missing <= column->present;
    if (named >= RANK_RATING || values_of(column) < 2 || !complete ||
        2 * (text->times + text->epoch_times) > column->present) {
        return named >= RANK_RATING ? named : RANK_ANY;
    }
    if (is_zero_one(column)) { // user_active may well be the label, and is_mobile is not
        return named == RANK_ATTRIBUTE              ? named
               : name_means(column->name, MEANS_ID) ? RANK_ANY
                                                    : RANK_ZERO_ONE;
    }
    return named != RANK_UNFIT                ? named
           : is_like_rating(column)           ? RANK_LIKE_RATING
           : values_of(column) == 2           ? RANK_TWO_VALUES
           : values_of(column) <= FEW_CLASSES ? RANK_FEW_VALUES
           : is_numeric(column)               ? RANK_AMOUNT
                                              : RANK_ANY;
}

static void doubt_choice(const DataStats *stats, const LabelRank *ranks, int label, Names *doubts) {
    Names others = {0};
    for (int c = 0; c < stats->column_count && others.count < 4; c++) {
        if (c != label && ranks[c] >= MIN(MAX(ranks[label], RANK_TWO_VALUES), RANK_RATING)) {
            names_add(&others, stats->columns[c].name);
        }
    }
    const char *name = stats->columns[label].name;
    char *rivals = names_join(&others, "' or '");
    if (ranks[label] < RANK_RATING) {
        DOUBT(doubts,
              "unsure of the label: no column is named like one, and '%s' is a guess%s%s%s; "
              "name it with data.label",
              name, others.count ? ", as good as '" : "", others.count ? rivals : "",
              others.count ? "'" : "");
    } else if (others.count > 0) {
        DOUBT(doubts,
              "unsure of the label: it is '%s' here, but might be '%s'; a column that is "
              "known only with the label must be no feature",
              name, rivals);
    }
}

// Of columns that look alike, the last one wins, and then the first. Where numbers look like
// ratings, ids come before them.
int guess_label_column(const DataStats *stats, const ImportSpec *spec, Names *doubts) {
    int count = stats->column_count, label = -1;
    const char *given = spec->labels[0].column;
    Names names = {0};
    LabelRank *ranks = NEW(LabelRank, count);
    for (int c = 0; c < count; c++) {
        names_add(&names, stats->columns[c].name);
        ranks[c] = guess_is_nameable(stats, c) ? rank_column(&stats->columns[c]) : RANK_UNFIT;
    }
    if (given && schema_find(&names, given) < 0) {
        fail(EXIT_INPUT, "there is no column '%s' (data.label); the nearest is '%s'", given,
             names_nearest(&names, given));
    }
    if (given) {
        return schema_find(&names, given);
    }
    for (int i = 0; i < count; i++) {
        int c = i < 2 ? (i + count - 1) % count : count - i;
        label = ranks[c] > (label < 0 ? RANK_UNFIT : ranks[label]) ? c : label;
    }
    if (label >= 0) {
        doubt_choice(stats, ranks, label, doubts);
    }
    return label;
}

static double share_of(const ColumnStats *column, const Names *positive) {
    int64_t ones = 0, all = 0;
    for (int i = 0; i < column->values.count; i++) {
        ones += classes_include(positive, column->values.items[i]) ? column->value_counts[i] : 0;
        all += column->value_counts[i];
    }
    return column->text.many_values || all == 0 ? NAN : (double)ones / (double)all;
}

static LabelGuess of_classes(double classes, const char *reason) {
    return (LabelGuess){.rule = {.range = LABELS_CLASS_NUMBER, .classes = (int)fmax(classes, 2)},
                        .reason = reason,
                        .click_rate = NAN};
}

static LabelGuess of_values(LabelRange range, const char *reason) {
    return (LabelGuess){.rule = {.range = range}, .reason = reason, .click_rate = NAN};
}

static LabelGuess by_positive(const ColumnStats *column, const char *value) {
    LabelGuess guess = of_classes(2, NULL);
    names_add(&guess.positive, value);
    guess.click_rate = share_of(column, &guess.positive);
    return guess;
}

static LabelGuess of_ratings(const ColumnStats *column) {
    Names high = {0};
    for (int halves = (int)ceil(2 * 0.8 * column->most);
         column->most <= 10 && halves <= 2 * column->most; halves++) {
        if (column->fractions || halves % 2 == 0) {
            names_add(&high, text_format("%g", halves / 2.0));
        }
    }
    bool in_steps = high.count > 0 && values_of(column) <= FEW_CLASSES;
    return of_values(LABELS_FINITE,
                     in_steps ? text_format("the labels are ratings; for high against low, set "
                                            "data.positive: [%s] instead",
                                            names_join(&high, ", "))
                              : "the labels are ratings");
}

static LabelGuess of_whole_numbers(const ColumnStats *column, Names *doubts) {
    double values = (double)values_of(column), most = column->most;
    bool named_class = name_means(column->name, MEANS_CLASS);
    if (values == 2) {
        return by_positive(column, text_format("%.0f", most));
    }
    if (name_means(column->name, MEANS_RATING) || (is_like_rating(column) && !named_class)) {
        return of_ratings(column);
    }
    bool may_be_classes = column->least >= 0 && most < MOST_CLASSES;
    if (may_be_classes &&
        (named_class || (most < 2 * values && !name_means(column->name, MEANS_AMOUNT)))) {
        if (!named_class || is_like_rating(column)) {
            DOUBT(doubts,
                  "unsure whether the numbers of '%s' are classes; for amounts or ratings, "
                  "set model.loss=mse in place of model.classes",
                  column->name);
        }
        return of_classes(most + 1, column->least > 0 ? "classes count from 0" : NULL);
    }
    if (!name_means(column->name, MEANS_AMOUNT)) {
        DOUBT(doubts,
              "unsure whether the numbers of '%s' are amounts; for classes, name those of "
              "class 1 with data.positive in place of model.loss",
              column->name);
    }
    return of_values(LABELS_FINITE, "the labels are amounts");
}

static LabelGuess of_numbers(const ColumnStats *column, Names *doubts) {
    double mean = column->sum / (double)column->numbers;
    bool is_signed = column->least == -1 && column->most == 1 && values_of(column) == 2;
    if (column->text.grouped_by_commas + column->text.grouped_by_points > 0) {
        return of_values(LABELS_FINITE, "the labels are amounts");
    }
    if ((column->least >= 0 && column->most <= 1) || (is_signed && column->role == ROLE_NONE)) {
        LabelGuess guess = column->fractions
                               ? of_values(LABELS_PROBABILITY, "the labels are probabilities")
                               : of_classes(2, NULL);
        guess.click_rate = is_signed ? (mean + 1) / 2 : mean;
        return guess;
    }
    if (!column->fractions && fabs(column->most) < 1 << 24) {
        return of_whole_numbers(column, doubts);
    }
    return name_means(column->name, MEANS_RATING) || is_like_rating(column)
               ? of_ratings(column)
               : of_values(LABELS_FINITE, "the labels are amounts");
}

// The value that says so, or else the rarest. Whether it does is left in *sure.
static const char *choose_positive(const ColumnStats *column, bool *sure) {
    static const char *const words[] = {"1",       "yes", "y",        "t", "click",
                                        "clicked", "pos", "positive", NULL};
    Names positive = names_of(words);
    int rarest = 0;
    for (int i = 0; i < column->values.count; i++) {
        if ((*sure = classes_include(&positive, column->values.items[i]))) {
            return column->values.items[i];
        }
        rarest = column->value_counts[i] <= column->value_counts[rarest] ? i : rarest;
    }
    return column->values.items[rarest];
}

// Values that differ only in letter case are one to data.positive.
static int count_unlike(const Names *values) {
    Names unlike = {0};
    for (int i = 0; i < values->count; i++) {
        if (!classes_include(&unlike, values->items[i])) {
            names_add(&unlike, values->items[i]);
        }
    }
    return unlike.count;
}

static LabelGuess of_words(const ColumnStats *column, Names *doubts) {
    const TextStats *text = &column->text;
    double number;
    bool sure = false, two = !text->many_values && count_unlike(&column->values) == 2;
    bool mixed = 4 * (column->numbers + text->booleans) > column->items ||
                 class_name_number(column->values.items[0], &number);
    if (!two && !mixed) { // a count of ids may be an estimate, and takes 1 and 1.0 for one
        double many =
            ceil((double)values_of(column) * (distinct_is_exact(&column->distinct) ? 1 : 1.1));
        return of_classes(text->many_values ? many + (double)MIN(text->may_be_classes, 8) +
                                                  (double)MIN(column->numbers, 64)
                                            : column->values.count,
                          NULL);
    }
    LabelGuess guess = by_positive(column, choose_positive(column, &sure));
    if (!two) {
        DOUBT(doubts,
              "unsure how to read '%s', which has both numbers and words: '%s' is class 1 "
              "here, and all else class 0; list all of class 1 in data.positive",
              column->name, guess.positive.items[0]);
    }
    guess.reason = sure ? NULL : "the rarer value";
    return guess;
}

LabelGuess guess_label(const ColumnStats *column, int classes, const LabelSpec *given,
                       Names *doubts) {
    const TextStats *text = &column->text;
    bool decided = given->positive.count > 0 || given->rule.range != LABELS_ANY;
    Names unused = {0};
    doubts = decided ? &unused : doubts;
    bool booleans = text->booleans > 0 && is_zero_one(column);
    bool words = !booleans && column->numbers < column->items;
    LabelGuess guess = classes > 0 || column->items == 0 || booleans ? of_classes(classes, NULL)
                       : words                                       ? of_words(column, doubts)
                                                                     : of_numbers(column, doubts);
    if (booleans) {
        guess.click_rate = share_of(column, &(Names){.items = (char *[]){"true"}, .count = 1});
    }
    if (given->positive.count > 0) {
        guess = of_classes(2, NULL);
        guess.positive = given->positive;
        guess.click_rate = share_of(column, &given->positive);
    } else if (decided && (!words || guess.positive.count == 0 || given->rule.classes > 2)) {
        guess = (LabelGuess){.rule = given->rule,
                             .click_rate = guess.positive.count ? NAN : guess.click_rate};
    }
    if (!decided && column->role == ROLE_NONE && column->values.count == 1 && column->present > 0 &&
        text->blanks > 0) {
        DOUBT(doubts, "'%s' is either '%s' or empty, which is class 0 here", column->name,
              column->values.items[0]);
        guess = of_classes(2, NULL);
        guess.positive = column->values;
        guess.blank_is_zero = true;
        guess.unlabelled = column->missing - text->blanks;
        guess.click_rate = (double)column->present / (double)(column->present + text->blanks);
        return guess;
    }
    bool as_text = words || guess.positive.count > 0;
    guess.unlabelled = column->missing - (as_text ? text->may_be_classes : 0);
    return guess;
}
