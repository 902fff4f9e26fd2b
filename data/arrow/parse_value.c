#include "data/arrow/parse_value.h"

#include <float.h>

static bool is_number(ArrowValue value) {
    return value.type && arrow_is_numeric(value.type);
}

static bool is_missing(const TableParser *parser, ArrowValue value) {
    char buffer[ARROW_TEXT_BYTES];
    return !value.type || ((!is_number(value) || parser->spec->missing.count > 0) &&
                           import_is_missing(parser->spec, arrow_text(value, buffer)));
}

// As the table's own text would have it, with its decimal mark.
static Cell text_of(const TableParser *parser, ArrowValue value, char buffer[ARROW_TEXT_BYTES]) {
    Cell cell = arrow_text(value, buffer);
    bool fraction =
        value.type && (value.type->kind == ARROW_FLOAT || value.type->kind == ARROW_DECIMAL);
    char *point = fraction && parser->decimal == DECIMAL_COMMA && cell.at == buffer
                      ? memchr(buffer, '.', cell.length)
                      : NULL;
    if (point) {
        *point = ',';
    }
    return cell;
}

// A number is otherwise itself, even in a column of hex ids.
const char *arrow_parse_id(const TableParser *parser, const ColumnUse *use, ArrowValue value,
                           uint64_t *id) {
    if (is_number(value) && !is_missing(parser, value) && !is_hex_without_letters(parser, use)) {
        *id = (uint64_t)arrow_integer(value);
        return value.type->kind == ARROW_INTEGER
                   ? NULL
                   : id_of_float(&parser->rules[use->format], arrow_number(value),
                                 arrow_significand_bits(value.type), id);
    }
    Cell bytes = value.type && value.type->kind == ARROW_BYTES ? arrow_bytes(value) : cell_of("");
    if (memchr(bytes.at, 0, bytes.length)) {
        *id = id_of_bytes(bytes);
        return NULL;
    }
    char buffer[ARROW_TEXT_BYTES];
    return parser_read_id(parser, use, text_of(parser, value, buffer), id);
}

// Text has no negative zero.
const char *arrow_parse_dense(const TableParser *parser, ArrowValue value, float *dense) {
    if (is_number(value) && !is_missing(parser, value) && fabs(arrow_number(value)) <= FLT_MAX) {
        *dense = (float)(arrow_number(value) + 0.0);
        return NULL;
    }
    char buffer[ARROW_TEXT_BYTES];
    return parser_read_dense(parser, text_of(parser, value, buffer), dense);
}

static const char *read_dense_list(const TableParser *parser, const ColumnUse *use, ArrowValue list,
                                   float *dense) {
    ArrowItems items = arrow_items(list);
    for (int64_t i = 0; items.count == use->length && i < items.count; i++) {
        if (arrow_parse_dense(parser, arrow_item(list, items.first + i), &dense[i])) {
            return "is not a list of finite numbers";
        }
    }
    return parser_end_dense_list(use, dense, items.count);
}

static void note_text(const TableParser *parser, const ColumnUse *use, ArrowValue value,
                      uint64_t id, ParsedPiece *parsed) {
    char buffer[ARROW_TEXT_BYTES];
    Cell bytes = value.type->kind == ARROW_BYTES ? arrow_bytes(value) : cell_of("");
    id_texts_note(&parsed->id_texts, use->format, id,
                  memchr(bytes.at, 0, bytes.length) ? bytes : text_of(parser, value, buffer));
}

static const char *read_time(const TableParser *parser, ArrowValue value, uint64_t *seconds) {
    if (!is_number(value) || is_missing(parser, value)) {
        char buffer[ARROW_TEXT_BYTES];
        return parser_read_time(parser, text_of(parser, value, buffer), seconds);
    }
    double time = arrow_number(value);
    const char *fault = parser_take_seconds(time, seconds);
    return !fault && value.type->kind == ARROW_FLOAT &&
                   time >= ldexp(1, arrow_significand_bits(value.type))
               ? "has times that its floats have rounded; save them as integers or timestamps"
               : fault;
}

// Adds a value to the bag that ends at *end.
static const char *add_to_bag(const TableParser *parser, const ColumnUse *use, ArrowValue value,
                              int32_t *end, ParsedPiece *parsed) {
    uint64_t *id = &parsed->rows.bag_ids[(*end)++];
    const char *fault = parser->bags[use->index].holds_times
                            ? read_time(parser, value, id)
                            : arrow_parse_id(parser, use, value, id);
    if (!fault && parser->bags[use->index].keeps_texts) {
        note_text(parser, use, value, *id, parsed);
    }
    return fault;
}

static const char *read_bag(const TableParser *parser, const ColumnUse *use, ArrowValue list,
                            ParsedPiece *parsed) {
    ArrowItems items = arrow_items(list);
    int32_t *end = parser_begin_bag(parser, use, &parsed->rows, items.count);
    for (int64_t i = 0; i < items.count; i++) {
        ArrowValue item = arrow_item(list, items.first + i);
        const char *fault = parser_skips_entry(parser, use, i, is_missing(parser, item), parsed)
                                ? NULL
                                : add_to_bag(parser, use, item, end, parsed);
        if (fault) {
            return fault;
        }
    }
    return NULL;
}

const char *arrow_parse_value(TableParser *parser, const ColumnUse *use, ArrowValue value,
                              ParsedPiece *parsed) {
    const Schema *schema = &parser->roles.schema;
    Rows *rows = &parsed->rows;
    bool list = value.type && value.type->kind == ARROW_LIST;
    if (use->role == ROLE_DENSE && (list || !use->length)) {
        float *dense = &rows->dense[rows->count * schema->dense.count + use->index];
        return list ? read_dense_list(parser, use, value, dense)
                    : arrow_parse_dense(parser, value, dense);
    }
    if (use->role == ROLE_SPARSE || use->role == ROLE_GROUP) {
        return arrow_parse_id(parser, use, value,
                              use->role == ROLE_GROUP
                                  ? &rows->group[rows->count]
                                  : &rows->sparse[rows->count * schema->sparse.count + use->index]);
    }
    if (list) {
        return read_bag(parser, use, value, parsed);
    }
    if (use->role == ROLE_BAG && is_number(value) && !is_missing(parser, value)) {
        return add_to_bag(parser, use, value, parser_begin_bag(parser, use, rows, 1), parsed);
    }
    char buffer[ARROW_TEXT_BYTES];
    return parser_read_cell(parser, use, text_of(parser, value, buffer), parsed);
}
