// Reads cells into the rows of a piece, by what parser.c has settled for the table.
#include "data/rows/lists.h"
#include "data/rows/times.h"
#include "data/table/parser.h"

#include <stdatomic.h>

uint64_t line_mark(int64_t line) {
    uint64_t mark = 1;
    for (uint64_t power = 0x9e3779b97f4a7c15ULL; line > 0; line /= 2, power *= power) {
        mark *= line % 2 ? power : 1;
    }
    return mark;
}

void parser_restart(const TableParser *parser, ParsedPiece *parsed, int64_t rows) {
    rows_restart(&parsed->rows, &parser->roles.schema, rows);
    names_free(&parsed->faults);
    id_texts_clear(&parsed->id_texts);
    parsed->lines = parsed->bad_rows = parsed->swallowed = 0;
    parsed->skipped = 0;
    parsed->fatal = NULL;
    parsed->class_is_bad = false;
    memset(parsed->labels, 0, (size_t)parser->roles.schema.label_count * sizeof(LabelsSeen));
}

bool parser_end_row(const TableParser *parser, ParsedPiece *parsed, char *fault, int lines) {
    int64_t allowed = parser->spec->max_bad_rows;
    if (!fault) {
        parsed->rows.count++;
    } else {
        if (parsed->bad_rows++ < MOST_LISTED_ROWS || parsed->bad_rows > allowed) {
            parsed->bad_lines[parsed->faults.count] = parsed->lines + 1;
            names_add(&parsed->faults, fault);
        }
        parsed->skipped += line_mark(parsed->lines + 1);
        memory_free(fault);
    }
    parsed->lines += lines;
    parsed->missing_items.length = 0;
    return parsed->bad_rows <= allowed;
}

const char *parser_read_dense(const TableParser *parser, Cell cell, float *value) {
    double number;
    if (cell_is_missing(cell, NULL) ||
        (parser->spec->missing.count > 0 && import_is_missing(parser->spec, cell))) {
        *value = NAN;
        return NULL;
    }
    const char *fault = cell_number(cell, parser->decimal, &number);
    if (!fault) {
        *value = (float)number;
        return NULL;
    }
    int truth = cell_boolean(cell);
    *value = truth < 0 ? NAN : (float)truth;
    bool missing =
        cell_equals(cell, "?") || cell_equals(cell, "-") || import_is_missing(parser->spec, cell);
    return truth >= 0 || missing ? NULL : fault;
}

const char *parser_end_dense_list(const ColumnUse *use, float *values, int64_t count) {
    for (int i = 0; count == 0 && i < use->length; i++) {
        values[i] = NAN;
    }
    return count == 0 || count == use->length
               ? NULL
               : "is a list of another length than this column's dense values have; if it holds "
                 "ids, it belongs in data.bags";
}

static const char *read_dense_list(const TableParser *parser, const ColumnUse *use, Cell cell,
                                   float *values, Text *scratch) {
    int64_t count = 0;
    ListItems list = list_open(import_is_missing(parser->spec, cell) ? cell_of("") : cell,
                               use->separator, scratch);
    for (Cell item; list_next(&list, &item); count++) {
        if (count < use->length && parser_read_dense(parser, item, &values[count])) {
            return "is not a list of numbers";
        }
    }
    return list.fault ? list.fault : parser_end_dense_list(use, values, count);
}

static const char *read_present_id(const TableParser *parser, const ColumnUse *use, Cell cell,
                                   uint64_t *id) {
    if (use->thousands && cell_grouped(cell, use->thousands, id)) {
        return NULL;
    }
    return id_of_text(&parser->rules[use->format], cell, id);
}

const char *parser_read_id(const TableParser *parser, const ColumnUse *use, Cell cell,
                           uint64_t *id) {
    *id = parser->missing_ids[use->format];
    return import_is_missing(parser->spec, cell) ? NULL : read_present_id(parser, use, cell, id);
}

int32_t *parser_begin_bag(const TableParser *parser, const ColumnUse *use, Rows *rows,
                          int64_t most) {
    const Schema *schema = &parser->roles.schema;
    int64_t bag = rows->count * schema->bags.count + use->index;
    rows_reserve(rows, schema, rows->count + 1, rows->bag_offsets[bag] + most);
    rows->bag_offsets[bag + 1] = rows->bag_offsets[bag];
    return &rows->bag_offsets[bag + 1];
}

bool parser_skips_entry(const TableParser *parser, const ColumnUse *use, int64_t place,
                        bool missing, ParsedPiece *parsed) {
    Text *marks = &parsed->missing_items;
    if (parser->bags[use->index].holds_times) {
        const Rows *rows = &parsed->rows;
        const int32_t *offsets = rows->bag_offsets + rows->count * parser->roles.schema.bags.count;
        bool all_have_times = offsets[2] - offsets[1] >= offsets[1] - offsets[0];
        return (place < (int64_t)marks->length && marks->chars[place] == '1') ||
               (missing && all_have_times);
    }
    while (missing && parser->spec->times && (int64_t)marks->length <= place) {
        text_add_bytes(marks, (int64_t)marks->length == place ? "1" : "0", 1);
    }
    return missing;
}

const char *parser_take_seconds(double time, uint64_t *seconds) {
    if (!(time >= 0 && time <= MOST_ITEM_SECONDS)) {
        return "must have a time for each item: a date from 1970 on, or seconds from 0 to 1e11";
    }
    *seconds = (uint64_t)time;
    return NULL;
}

const char *parser_read_time(const TableParser *parser, Cell cell, uint64_t *seconds) {
    TimeValue time;
    double number;
    return parser_take_seconds(time_parse(cell, &time)                        ? (double)time.seconds
                               : !cell_number(cell, parser->decimal, &number) ? number
                                                                              : NAN,
                               seconds);
}

static void watch_separator(BagParser *bag, Cell cell, bool printed) {
    bag->filled = true;
    if (printed || memmem(cell.at, cell.length, bag->separator, strlen(bag->separator))) {
        bag->split = true;
    }
    // The earliest of these that any cell holds, on any thread.
    static const char likely[] = "|,;^ ";
    for (const char *other = likely; *other; other++) {
        char seen = bag->other;
        while (memchr(cell.at, *other, cell.length) && (!seen || other < strchr(likely, seen)) &&
               !atomic_compare_exchange_weak(&bag->other, &seen, *other)) {
        }
    }
}

// Missing items are left out, so a missing cell is an empty bag.
static const char *read_bag(const TableParser *parser, const ColumnUse *use, Cell cell,
                            ParsedPiece *parsed) {
    Rows *rows = &parsed->rows;
    BagParser *bag = &parser->bags[use->index];
    int32_t *end = parser_begin_bag(parser, use, rows, (int64_t)cell.length / 2 + 1);
    bool plain = parser->roles.schema.id_rules == 1 && cell.length > 0 && *cell.at != '[';
    ListItems list = plain ? list_open_plain(cell, bag->separator)
                           : list_open(cell, bag->separator, &parsed->scratch);
    if (!bag->split && !import_is_missing(parser->spec, cell)) {
        watch_separator(bag, cell, list.printed);
    }
    int64_t place = 0;
    for (Cell item; list_next(&list, &item); place++) {
        if (!parser_skips_entry(parser, use, place, import_is_missing(parser->spec, item),
                                parsed)) {
            uint64_t *id = &rows->bag_ids[(*end)++];
            const char *fault = bag->holds_times ? parser_read_time(parser, item, id)
                                                 : read_present_id(parser, use, item, id);
            if (fault) {
                return fault;
            }
            if (bag->keeps_texts) {
                id_texts_note(&parsed->id_texts, use->format, *id, item);
            }
        }
    }
    return list.fault;
}

// The uses of a row id's columns come in order.
static void read_row_id(const ColumnUse *use, Cell cell, ParsedPiece *parsed) {
    Text *whole = &parsed->row_id, *room = &parsed->scratch;
    whole->length = use->index > 0 ? whole->length : 0;
    text_add_bytes(whole, ROW_ID_JOINT, use->index > 0);
    if (room->capacity <= MOST_UTF8_BYTES * cell.length) {
        room->capacity = 2 * (MOST_UTF8_BYTES * cell.length + 1);
        room->chars = memory_resize(room->chars, room->capacity, 1);
    }
    cell = cell_as_utf8(cell, room->chars);
    size_t start = whole->length;
    text_add_bytes(whole, cell.at, strnlen(cell.at, cell.length));
    for (char *joint; (joint = strchr(whole->chars + start, *ROW_ID_JOINT));) {
        *joint = ' ';
    }
    Rows *rows = &parsed->rows;
    if (use->index > 0) {
        rows->row_id_text.length = rows->row_id_starts[rows->count];
    }
    rows_set_row_id(rows, rows->count, whole->chars, whole->length);
}

const char *parser_read_cell(TableParser *parser, const ColumnUse *use, Cell cell,
                             ParsedPiece *parsed) {
    const Schema *schema = &parser->roles.schema;
    Rows *rows = &parsed->rows;
    int64_t row = rows->count;
    switch (use->role) {
    case ROLE_DENSE: {
        float *values = &rows->dense[row * schema->dense.count + use->index];
        return use->length ? read_dense_list(parser, use, cell, values, &parsed->scratch)
                           : parser_read_dense(parser, cell, values);
    }
    case ROLE_SPARSE:
        return parser_read_id(parser, use, cell,
                              &rows->sparse[row * schema->sparse.count + use->index]);
    case ROLE_BAG:
        return read_bag(parser, use, cell, parsed);
    case ROLE_LABEL: {
        const char *fault =
            labels_read(&parser->labels[use->index], &parsed->labels[use->index], parsed->lines + 1,
                        cell, &rows->labels[row * schema->label_count + use->index]);
        parsed->class_is_bad |= fault && parsed->bad_rows == 0 &&
                                labels_may_be_class(&parser->labels[use->index], cell);
        return fault;
    }
    case ROLE_GROUP:
        return parser_read_id(parser, use, cell, &rows->group[row]);
    case ROLE_WEIGHT: {
        const char *fault = parser_read_dense(parser, cell, &rows->weight[row]);
        return fault || rows->weight[row] >= 0 ? fault : "is not a weight: a number of 0 or more";
    }
    default:
        read_row_id(use, cell, parsed);
        return NULL;
    }
}

char *parser_describe(const TableParser *parser, int column, Cell cell, const char *fault) {
    const Heading *heading = &parser->table->heading;
    const char *name = heading->names.items[column];
    name = *name || !heading->criteo.count ? name : heading->criteo.items[column];
    Cell shown = {.at = cell.at, .length = MIN(cell.length, 60)};
    while (shown.length < cell.length && shown.length > 56 &&
           (cell.at[shown.length] & 0xc0) == 0x80) {
        shown.length--;
    }
    AUTO_FREE char *value = cell_copy(shown);
    for (char *c = value; *c; c++) {
        *c = (char)((unsigned char)*c < ' ' ? '?' : *c);
    }
    return text_format("column %d (%s): '%s%s' %s", column + 1, name, value,
                       shown.length < cell.length ? "..." : "", fault);
}
