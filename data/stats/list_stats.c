#include "data/stats/list_stats.h"

#include "data/rows/ids.h"
#include "data/rows/lists.h"

const char *const list_marks[MARK_COUNT] = {"|", "^", ";", ",", " "};

bool stats_id_of(Cell cell, const ImportSpec *spec, uint64_t *id) {
    IdRule rule = {.format = ID_AUTO, .version = import_id_rules(spec)};
    bool sound = !id_of_text(&rule, cell, id);
    *id = sound ? *id : id_of_bytes(cell);
    return sound;
}

bool stats_number_of(Cell cell, const ImportSpec *spec, double *value) {
    const char *exponent = memchr(cell.at, 'e', cell.length);
    bool like_hex = exponent && exponent + 1 < cell.at + cell.length && exponent[1] != '-' &&
                    exponent[1] != '+' && !memchr(cell.at, '.', cell.length);
    return !like_hex && !cell_number(cell, spec->decimal ? spec->decimal : DECIMAL_POINT, value);
}

static bool is_code(Cell item) {
    bool digit = false;
    for (size_t i = 0; i < item.length; i++) {
        digit |= item.at[i] >= '0' && item.at[i] <= '9';
    }
    return digit && !memchr(item.at, ' ', item.length);
}

static bool is_prose(Cell item) {
    static const char *const words[] = {"the", "and", "of",  "to",   "is",   "it",   "in",   "for",
                                        "was", "not", "but", "with", "this", "that", "very", "my"};
    for (int i = 0; item.length <= 4 && i < COUNT_OF(words); i++) {
        if (cell_equals(item, words[i])) {
            return true;
        }
    }
    return item.length > 2 && strchr(".!?", item.at[item.length - 1]);
}

static void count_item(ListStats *list, Cell item, const ImportSpec *spec) {
    double value;
    list->items++;
    if (stats_number_of(item, spec, &value)) {
        list->least = list->numbers ? fmin(list->least, value) : value;
        list->most = list->numbers++ ? fmax(list->most, value) : value;
        list->fractions += value != floor(value);
        list->codes++;
    } else {
        list->codes += is_code(item);
        list->prose += is_prose(item);
    }
}

static void count_list(ListStats *list, Cell cell, const char *mark, bool is_list,
                       const ImportSpec *spec) {
    AUTO(text_free) Text scratch = {0};
    ListItems items = list_open(cell, mark, &scratch);
    int64_t length = 0;
    for (Cell item; list_next(&items, &item);) {
        length += item.length > 0;
        if (import_is_missing(spec, item)) {
            continue;
        }
        uint64_t id;
        list->id_faults += !stats_id_of(item, spec, &id);
        distinct_add(&list->distinct, id);
        if (is_list) {
            count_item(list, item, spec);
        }
    }
    list->faults += items.fault != NULL;
    if (is_list) {
        list->cells++;
        list->shortest =
            list->shortest && (!length || list->shortest < length) ? list->shortest : length;
        list->longest = MAX(list->longest, length);
    }
}

void list_stats_add(ListStats lists[MARK_COUNT], const Distinct *whole, Cell cell,
                    const ImportSpec *spec) {
    bool printed = list_is_printed(cell);
    for (int m = 0; m < MARK_COUNT; m++) {
        bool is_list = printed ? m == 0 : memchr(cell.at, *list_marks[m], cell.length) != NULL;
        if (is_list && lists[m].cells == 0) {
            lists[m].distinct = distinct_copy(whole);
        }
        if (is_list || lists[m].cells > 0) {
            count_list(&lists[m], cell, list_marks[m], is_list, spec);
        }
    }
}
