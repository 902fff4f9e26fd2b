#include "data/rows/lists.h"

#include "data/rows/escapes.h"

static Cell between(const char *at, const char *end) {
    return (Cell){.at = at, .length = (size_t)(end - at)};
}

static bool is_blank(char c) {
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static const char *after_blanks(const char *at, const char *end) {
    while (at < end && is_blank(*at)) {
        at++;
    }
    return at;
}

static const char *find_separator(const ListItems *list, const char *at) {
    size_t left = (size_t)(list->end - at), gap = list->gap;
    while (gap == 0 && at < list->end && !is_blank(*at)) {
        at++;
    }
    const char *stop = gap == 0   ? at
                       : gap == 1 ? memchr(at, *list->separator, left)
                                  : memmem(at, left, list->separator, gap);
    return stop ? stop : list->end;
}

// Python prints np.int64(7), Decimal('1.5') and b'a'. Returns where the value begins.
static const char *after_wrapper(const char *at, const char *end) {
    const char *open = memchr(at, '(', (size_t)MIN(end - at, 16));
    static const char *const wrappers[] = {"np.", "Decimal(", "UUID(", "Timestamp(", "Timedelta("};
    for (int i = 0; open && i < COUNT_OF(wrappers); i++) {
        if (cell_starts_with(between(at, end), wrappers[i])) {
            return open + 1;
        }
    }
    return at + cell_starts_with(between(at, end), "b'");
}

// The quote that closes one at `at`, or NULL.
static const char *closing_quote(const char *at, const char *end) {
    if (at == end || (*at != '\'' && *at != '"')) {
        return NULL;
    }
    for (size_t i = 1; i < (size_t)(end - at); i += 1 + (at[i] == '\\')) {
        if (at[i] == *at) {
            return at + i;
        }
    }
    return NULL;
}

// NumPy sets blanks between numbers and between quoted texts. Words without quotes are one item.
static bool has_blanks_between(ListItems list, bool commas) {
    const char *close = closing_quote(after_blanks(list.at, list.end), list.end);
    if (close) {
        return closing_quote(after_blanks(close + 1, list.end), list.end);
    }
    list.gap = 0;
    bool numbers = !commas;
    for (const char *at = after_blanks(list.at, list.end); numbers && at < list.end;) {
        Cell word = between(at, find_separator(&list, at));
        double value;
        numbers = !cell_number(word, DECIMAL_POINT, &value) || cell_is_missing(word, NULL) ||
                  cell_boolean(word) >= 0 || cell_equals(word, "...");
        at = after_blanks(at + word.length, list.end);
    }
    return numbers;
}

// (no genres listed) is a value, and no tuple.
static bool is_tuple(Cell cell) {
    return cell.length == 2 ||
           (memchr(cell.at, ',', cell.length) &&
            (strchr("0123456789-'\"", cell.at[1]) || cell_starts_with(cell, "(np.")));
}

bool list_is_printed(Cell cell) {
    char open = (char)(cell.length > 1 ? cell.at[0] : 0),
         close = (char)(open ? cell.at[cell.length - 1] : 0);
    return (open == '[' && close == ']') || (open == '{' && close == '}') ||
           (open == '(' && close == ')' && is_tuple(cell));
}

// As in [REC]|[REC 2], where each item has brackets of its own.
static bool closes_before(Cell cell, const char *separator) {
    const char *stop = strchr(", ", *separator)
                           ? NULL
                           : memmem(cell.at, cell.length, separator, strlen(separator));
    return stop && stop > cell.at && stop[-1] == cell.at[cell.length - 1] &&
           !strchr("'\"", cell.at[1]);
}

ListItems list_open_plain(Cell cell, const char *separator) {
    return (ListItems){.at = cell.at,
                       .end = cell.at + cell.length,
                       .separator = separator,
                       .gap = separator[1] ? strlen(separator) : 1};
}

ListItems list_open(Cell cell, const char *separator, Text *scratch) {
    cell = cell.length == 5 && cell_starts_with(cell, "set()") ? cell_of("{}") : cell;
    bool printed = list_is_printed(cell) && !closes_before(cell, separator);
    ListItems list =
        list_open_plain(between(cell.at + printed, cell.at + cell.length - printed), separator);
    list.printed = printed;
    list.scratch = scratch;
    if (printed) {
        bool commas = memchr(cell.at, ',', cell.length);
        bool own = *separator != ' ' && !commas && find_separator(&list, list.at) < list.end;
        list.gap = has_blanks_between(list, commas) ? 0 : own ? list.gap : 1;
        list.separator = own ? separator : ",";
        list.at = after_blanks(list.at, list.end);
    }
    return list;
}

// Returns where the item's separator is.
static const char *take_printed(ListItems *list, Cell *item) {
    const char *outer = after_blanks(list->at, list->end), *at = after_wrapper(outer, list->end);
    const char *close = closing_quote(at, list->end);
    const char *stop = find_separator(list, close ? close + 1 : at);
    *item = cell_trim(between(close ? close + 1 : at, stop));
    bool is_bytes = at == outer + 1;
    item->length -= at > outer + 1 && item->length > 0 && item->at[item->length - 1] == ')';
    if (close && item->length == 0) {
        *item = cell_trim(escapes_undo(between(at + 1, close), is_bytes, list->scratch));
    } else if (close) {
        list->fault = "is a printed list with text after a closing quote";
    } else if (cell_equals(*item, "...")) {
        list->fault = "is a list that was cut short when it was printed; save it as Parquet";
    } else if (item->length > 0 && (*item->at == '[' || *item->at == '{' || *item->at == '(')) {
        list->fault = "is a list of lists or of records, which cannot be used";
    } else if (cell_starts_with(*item, "datetime.")) {
        list->fault = "is a list of Python's objects; save it as Parquet";
    }
    return stop;
}

bool list_next(ListItems *list, Cell *item) {
    if (list->at >= list->end) {
        return false;
    }
    const char *stop = list->printed ? take_printed(list, item) : find_separator(list, list->at);
    *item = list->printed ? *item : cell_trim(between(list->at, stop));
    list->at = stop == list->end ? stop
               : list->gap       ? stop + list->gap
                                 : after_blanks(stop, list->end);
    return !list->fault;
}
