#include "app/proposal/guess.h"
#include "app/proposal/names.h"

enum { MOST_VECTOR_VALUES = 4096 };

static const char *const mark_words[MARK_COUNT] = {"|", "^", "semicolon", "comma", "space"};

typedef enum Likeness { NO_LIST, UNLIKELY, LIKELY, SURE } Likeness;

static bool has_one_length(const ColumnStats *column, const ListStats *list) {
    return list->cells == column->present && list->shortest == list->longest;
}

static bool is_prose(const ListStats *words) {
    return words->cells > 0 && 20 * words->prose > words->items && words->items >= 3 * words->cells;
}

// The items of lists recur in other company, so that there are fewer of them than of different
// cells, and lists differ in length. Names of several words do neither, or only the first.
static Likeness judge_words(const ColumnStats *column, const ListStats *list, ListMark mark) {
    bool recombine = 3 * distinct_count(&list->distinct) <= 2 * values_of(column);
    bool varies = list->cells < column->present || list->longest - list->shortest >= 2;
    if (!varies || !recombine) {
        bool recur = 2 * values_of(column) <= column->present;
        return recombine || (varies && !recur) ? UNLIKELY : NO_LIST;
    }
    return mark == MARK_SPACE || list->longest <= 2 ? LIKELY : SURE;
}

static Likeness judge_mark(const ColumnStats *column, ListMark mark, bool semicolons) {
    const ListStats *list = &column->text.lists[mark];
    bool named = name_means(column->name, MEANS_LIST);
    if (list->items == 0 || (!named && 20 * list->cells < column->present)) {
        return NO_LIST;
    }
    if (mark <= MARK_CARET || (named && !semicolons && is_numeric(column))) {
        return SURE;
    }
    if (is_numeric(column)) { // decimal commas, or commas between thousands
        bool plain = semicolons || name_means(column->name, MEANS_AMOUNT);
        return plain || !column->text.decimals[DECIMAL_COMMA] ? NO_LIST : UNLIKELY;
    }
    if (20 * list->codes >= 19 * list->items) { // but 1 234 and 52.5,13.4 are no lists either
        return named || list->longest > 3 || (list->longest == 3 && !has_one_length(column, list))
                   ? SURE
                   : LIKELY;
    }
    const ListStats *words = &column->text.lists[MARK_SPACE];
    bool codes_between_blanks = words->items > 0 && words->codes == words->items;
    return mark != MARK_SPACE && codes_between_blanks ? NO_LIST
           : named                                    ? SURE
           : is_prose(words)                          ? NO_LIST
                                                      : judge_words(column, list, mark);
}

// Fractions are never ids. `separator` is NULL for printed lists.
static ColumnGuess of_items(const ColumnStats *column, const ListStats *list, const char *separator,
                            Names *doubts) {
    ColumnGuess guess = {.list = list, .separator = separator};
    bool fractions = list->fractions > 0 && 10 * list->numbers >= 9 * list->items;
    if (list->faults > 0) {
        DOUBT(doubts, "'%s' is left out, as some of its lists are nested, damaged or cut short",
              column->name);
    } else if (fractions && has_one_length(column, list) && list->numbers == list->items &&
               list->longest <= MOST_VECTOR_VALUES) {
        guess.role = ROLE_DENSE;
    } else if (fractions) {
        DOUBT(doubts,
              "'%s' is left out: its lists hold fractions, which are no ids, and to be dense "
              "values they must be numbers, of one length up to %d",
              column->name, MOST_VECTOR_VALUES);
    } else if (has_id_faults(column, list)) {
        DOUBT(doubts,
              "'%s' is left out, as ids in its lists were rounded when they were saved as floats; "
              "save them as integers or text",
              column->name);
    } else if (list->items > 0) {
        guess.role = ROLE_BAG;
    }
    return guess;
}

bool guess_list(const ColumnStats *column, bool semicolons, ColumnGuess *guess, Names *doubts) {
    const TextStats *text = &column->text;
    if (text->is_typed_list || 2 * text->printed_lists > column->present) {
        *guess = of_items(column, &text->lists[0], NULL, doubts);
        return true;
    }
    int unlikely = -1;
    for (ListMark mark = 0; mark < MARK_COUNT; mark++) {
        Likeness likeness = judge_mark(column, mark, semicolons);
        unlikely = unlikely < 0 && likeness == UNLIKELY ? (int)mark : unlikely;
        if (likeness >= LIKELY) {
            *guess = of_items(column, &text->lists[mark], mark_words[mark], doubts);
            if (likeness == LIKELY && guess->role != ROLE_NONE) {
                DOUBT(doubts,
                      "unsure whether '%s' holds lists with a %s between their items; if a cell is "
                      "one value, move it to data.sparse",
                      column->name, mark_words[mark]);
            }
            return true;
        }
    }
    if (is_prose(&text->lists[MARK_SPACE]) && 2 * values_of(column) > column->present) {
        DOUBT(doubts,
              "'%s' looks like free text, and is left out; for a bag of its words, add it to "
              "data.bags, with `space` in data.bag_separator",
              column->name);
        *guess = (ColumnGuess){.role = ROLE_NONE};
        return true;
    }
    if (unlikely >= 0) {
        DOUBT(doubts,
              "unsure whether a cell of '%s' is one value, as it is taken here; if it is a list, "
              "put it in data.bags, with `%s` in data.bag_separator",
              column->name, mark_words[unlikely]);
    }
    return false;
}
