// Dense and sparse columns are read a column at a time. The others, and any column with a fault,
// are then read by rows, which is where bad rows are found.
#include "data/arrow/batch_rows.h"

#include "data/rows/quick.h"

#include <float.h>

static bool has_column(const ArrowColumns *columns, int column) {
    return column >= columns->first && column < columns->first + columns->count;
}

static const char *misfit(const ArrowType *type, const ColumnUse *use, const ImportSpec *spec) {
    if (type->kind != ARROW_LIST || use->role == ROLE_BAG || use->length) {
        return type->what;
    }
    if (use->role == ROLE_ROW_ID && spec->by) {
        return SLICED_LISTS_FAULT;
    }
    return use->role == ROLE_DENSE
               ? "lists, and none in the first rows shows how many dense values they have; list "
                 "those in data.dense as NAME[0], NAME[1]..."
           : arrow_plain_type(type->values)->kind == ARROW_FLOAT
               ? "lists of floats, so it belongs in data.dense, or in data.bags if they are ids"
               : "lists, so it belongs in data.bags";
}

static bool is_numeric(const ArrowType *type) {
    return type->kind == ARROW_INTEGER || type->kind == ARROW_FLOAT;
}

void batch_describe_columns(const ArrowColumns *columns, Table *table) {
    table->types =
        memory_resize(table->types, (size_t)(columns->first + columns->count), sizeof(ColumnType));
    for (int c = 0; c < columns->count; c++) {
        const ArrowType *type = arrow_plain_type(&columns->types[c]);
        const ArrowType *item = type->kind == ARROW_LIST ? arrow_plain_type(type->values) : type;
        table->types[columns->first + c] = (ColumnType){
            .is_list = type->kind == ARROW_LIST,
            .is_number = is_numeric(type),
            .float_bits = item->kind == ARROW_FLOAT ? arrow_significand_bits(item) : 0};
    }
}

void batch_check_uses(const TableParser *parser, const ArrowColumns *columns, const char *name) {
    const Roles *roles = &parser->roles;
    for (const ColumnUse *use = roles->uses; use < roles->uses + roles->use_count; use++) {
        const char *fault =
            has_column(columns, use->column)
                ? misfit(arrow_plain_type(&columns->types[use->column - columns->first]), use,
                         parser->spec)
                : NULL;
        if (fault) {
            fail(EXIT_INPUT, "%s: column '%s' holds %s", name,
                 parser->table->heading.names.items[use->column], fault);
        }
    }
}

static bool is_number(ArrowValue value) {
    return value.type && is_numeric(value.type);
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

static bool is_hex_without_letters(const TableParser *parser, const ColumnUse *use) {
    return parser->criteo_ids == CRITEO_IDS_MISTYPED && use->format == ID_HEX;
}

// A number is otherwise itself, even in a column of hex ids.
static const char *read_id(const TableParser *parser, const ColumnUse *use, ArrowValue value,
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
static const char *read_dense(const TableParser *parser, ArrowValue value, float *dense) {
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
        if (read_dense(parser, arrow_item(list, items.first + i), &dense[i])) {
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
    const char *fault = parser->bags[use->index].holds_times ? read_time(parser, value, id)
                                                             : read_id(parser, use, value, id);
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

static const char *read_value(TableParser *parser, const ColumnUse *use, ArrowValue value,
                              ParsedPiece *parsed) {
    const Schema *schema = &parser->roles.schema;
    Rows *rows = &parsed->rows;
    bool list = value.type && value.type->kind == ARROW_LIST;
    if (use->role == ROLE_DENSE && (list || !use->length)) {
        float *dense = &rows->dense[rows->count * schema->dense.count + use->index];
        return list ? read_dense_list(parser, use, value, dense) : read_dense(parser, value, dense);
    }
    if (use->role == ROLE_SPARSE || use->role == ROLE_GROUP) {
        return read_id(parser, use, value,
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

// One column of a slice, and where its values go.
typedef struct ColumnPass {
    const TableParser *parser;
    const ColumnUse *use;
    const ArrowType *type;
    const struct ArrowArray *array;
    int64_t first, count;
    bool is_dense;
    union {
        float *dense;
        uint64_t *sparse;
    };
    int stride;
} ColumnPass;

// These return whether all values were good.
static bool read_one(const ColumnPass *pass, int64_t row) {
    ArrowValue value = arrow_value(pass->type, pass->array, pass->first + row);
    return pass->is_dense
               ? !read_dense(pass->parser, value, &pass->dense[row * pass->stride])
               : !read_id(pass->parser, pass->use, value, &pass->sparse[row * pass->stride]);
}

// `type` is a constant in each caller, so that the loop is made for it.
PORTABLE bool read_numbers_of(ColumnPass pass, ArrowType type) {
    uint64_t missing = pass.parser->missing_ids[pass.use->format];
    bool good = true;
    for (int64_t row = 0; row < pass.count; row++) {
        ArrowValue value = {
            .type = &type, .array = pass.array, .at = pass.array->offset + pass.first + row};
        bool null = arrow_is_null(pass.array, value.at);
        double number = arrow_number(value);
        if (pass.is_dense) {
            pass.dense[row * pass.stride] = null || isnan(number) ? NAN : (float)(number + 0.0);
            good &= null || !(fabs(number) > FLT_MAX);
        } else if (type.kind == ARROW_INTEGER) {
            pass.sparse[row * pass.stride] = null ? missing : (uint64_t)arrow_integer(value);
        } else {
            good &= read_one(&pass, row);
        }
    }
    return good;
}

static bool read_numbers(ColumnPass pass) {
    const ArrowType *type = pass.type;
    bool whole = type->kind == ARROW_INTEGER;
    return type->is_unsigned || type->size < 4 ? read_numbers_of(pass, *type)
           : whole && type->size == 8
               ? read_numbers_of(pass, (ArrowType){.kind = ARROW_INTEGER, .size = 8})
           : whole           ? read_numbers_of(pass, (ArrowType){.kind = ARROW_INTEGER, .size = 4})
           : type->size == 8 ? read_numbers_of(pass, (ArrowType){.kind = ARROW_FLOAT, .size = 8})
                             : read_numbers_of(pass, (ArrowType){.kind = ARROW_FLOAT, .size = 4});
}

// The quick path reads eight bytes at each cell, which a buffer need not have, so a short cell is
// copied to `word`.
static Cell padded_text(const ColumnPass *pass, int64_t row, uint64_t *word) {
    ArrowValue value = arrow_value(pass->type, pass->array, pass->first + row);
    Cell cell = value.type ? arrow_bytes(value) : (Cell){0};
    if (cell.length < sizeof *word) {
        *word = 0;
        for (size_t b = 0; b < cell.length; b++) {
            *word |= (uint64_t)(unsigned char)cell.at[b] << 8 * b;
        }
        cell.at = (const char *)word;
    }
    return cell;
}

// Plain strings lie one after the other, so only the last few need that.
PORTABLE void find_plain_texts(const ColumnPass *pass, int size, int64_t first, int count,
                               Cell *cells, uint64_t *words) {
    const struct ArrowArray array = *pass->array;
    const void *offsets = array.buffers[1];
    const char *bytes = array.buffers[2];
    int64_t at = array.offset + pass->first + first;
    int64_t last = arrow_integer_at(offsets, array.offset + array.length, size, false) - 8;
    if (!array.null_count && arrow_integer_at(offsets, at + count - 1, size, false) <= last) {
        for (int i = 0; i < count; i++) {
            int64_t start = arrow_integer_at(offsets, at + i, size, false);
            int64_t end = arrow_integer_at(offsets, at + i + 1, size, false);
            cells[i] = (Cell){.at = bytes + start, .length = (size_t)(end - start)};
        }
        return;
    }
    for (int i = 0; i < count; i++) {
        int64_t start = arrow_integer_at(offsets, at + i, size, false);
        int64_t length = arrow_integer_at(offsets, at + i + 1, size, false) - start;
        cells[i] = start <= last ? (Cell){.at = bytes + start,
                                          .length = (size_t)length * !arrow_is_null(&array, at + i)}
                                 : padded_text(pass, first + i, &words[i]);
    }
}

static void find_texts(const ColumnPass *pass, int64_t first, int count, Cell *cells,
                       uint64_t *words) {
    bool plain = pass->type->kind == ARROW_TEXT && pass->type->layout == LAYOUT_OFFSETS;
    if (plain && pass->type->size == 4) {
        find_plain_texts(pass, 4, first, count, cells, words);
    } else if (plain) {
        find_plain_texts(pass, 8, first, count, cells, words);
    }
    for (int i = 0; !plain && i < count; i++) {
        cells[i] = padded_text(pass, first + i, &words[i]);
    }
}

static bool read_texts(ColumnPass pass) {
    QuickKind kind = pass.is_dense                ? QUICK_NUMBERS
                     : pass.use->format == ID_HEX ? QUICK_HEX_IDS
                                                  : QUICK_DECIMAL_IDS;
    bool good = true;
    for (int64_t first = 0; first < pass.count; first += QUICK_CELLS) {
        int count = (int)MIN(QUICK_CELLS, pass.count - first);
        Cell cells[QUICK_CELLS];
        uint64_t words[QUICK_CELLS];
        union {
            uint64_t ids[QUICK_CELLS];
            float numbers[QUICK_CELLS];
        } read;
        find_texts(&pass, first, count, cells, words);
        uint64_t left = quick_read(kind, cells, count, &read);
        for (int64_t i = 0; pass.is_dense && i < count; i++) {
            pass.dense[(first + i) * pass.stride] = read.numbers[i];
        }
        for (int64_t i = 0; !pass.is_dense && i < count; i++) {
            pass.sparse[(first + i) * pass.stride] = read.ids[i];
        }
        for (; left; left &= left - 1) {
            good &= read_one(&pass, first + __builtin_ctzll(left));
        }
    }
    return good;
}

// A column that the batch lacks is missing in every row alike.
static bool read_absent(ColumnPass pass) {
    bool good = !pass.count || read_one(&pass, 0);
    for (int64_t row = 1; row < pass.count; row++) {
        if (pass.is_dense) {
            pass.dense[row * pass.stride] = pass.dense[0];
        } else {
            pass.sparse[row * pass.stride] = pass.sparse[0];
        }
    }
    return good;
}

static bool read_column(const TableParser *parser, const ColumnUse *use,
                        const ArrowColumns *columns, BatchSlice slice, Rows *rows) {
    static const ArrowType nothing = {.kind = ARROW_NULL};
    if (use->column >= table_own_columns(parser->table) || use->length ||
        (use->role != ROLE_DENSE && use->role != ROLE_SPARSE)) {
        return false;
    }
    const Schema *schema = &parser->roles.schema;
    bool dense = use->role == ROLE_DENSE, own = has_column(columns, use->column);
    ColumnPass pass = {.parser = parser,
                       .use = use,
                       .type = own ? &columns->types[use->column - columns->first] : &nothing,
                       .array =
                           own ? slice.batch->children[use->column - columns->first] : slice.batch,
                       .first = slice.batch->offset + slice.first,
                       .count = slice.count,
                       .is_dense = dense,
                       .stride = dense ? schema->dense.count : schema->sparse.count};
    if (dense) {
        pass.dense = rows->dense + use->index;
    } else {
        pass.sparse = rows->sparse + use->index;
    }
    if (!own) {
        return read_absent(pass);
    }
    if (parser_may_be_quick(parser, use) && is_numeric(pass.type) &&
        !is_hex_without_letters(parser, use)) {
        return read_numbers(pass);
    }
    if (parser_may_be_quick(parser, use) && arrow_plain_type(pass.type)->kind == ARROW_TEXT) {
        return read_texts(pass);
    }
    bool good = true;
    for (int64_t row = 0; row < slice.count; row++) {
        good &= read_one(&pass, row);
    }
    return good;
}

// Returns what is wrong with the row's value, to be freed, or NULL.
static char *read_use(TableParser *parser, const ColumnUse *use, const ArrowColumns *columns,
                      const struct ArrowArray *batch, int64_t row, ParsedPiece *parsed) {
    enum { SHOWN_ITEMS = 30 };
    const Table *table = parser->table;
    int folder = use->column - table_own_columns(table), column = use->column - columns->first;
    if (!has_column(columns, use->column)) {
        Cell cell = cell_trim(cell_of(folder >= 0 ? table->partition.items[folder] : ""));
        const char *fault = parser_read_cell(parser, use, cell, parsed);
        return fault ? parser_describe(parser, use->column, cell, fault) : NULL;
    }
    ArrowValue value =
        arrow_value(&columns->types[column], batch->children[column], batch->offset + row);
    const char *fault = read_value(parser, use, value, parsed);
    if (!fault) {
        return NULL;
    }
    AUTO(text_free) Text text = {0};
    arrow_print(value, SHOWN_ITEMS, &text);
    return parser_describe(parser, use->column, (Cell){.at = text.chars, .length = text.length},
                           fault);
}

// After a bad row, what was read by columns moves up to its row's new place.
static void move_up(Rows *rows, const Schema *schema, int64_t row) {
    size_t dense = (size_t)schema->dense.count, sparse = (size_t)schema->sparse.count;
    if (dense) {
        memcpy(rows->dense + rows->count * dense, rows->dense + row * dense, dense * sizeof(float));
    }
    if (sparse) {
        memcpy(rows->sparse + rows->count * sparse, rows->sparse + row * sparse,
               sparse * sizeof(uint64_t));
    }
}

void batch_parse(TableParser *parser, const ArrowColumns *columns, BatchSlice slice,
                 ParsedPiece *parsed) {
    const Roles *roles = &parser->roles;
    parser_restart(parser, parsed, slice.count);
    parsed->left = parsed->left ? parsed->left : NEW(int, roles->use_count);
    int left = 0;
    for (int u = 0; u < roles->use_count; u++) {
        parsed->left[left] = u;
        left += !read_column(parser, &roles->uses[u], columns, slice, &parsed->rows);
    }
    bool going = true;
    for (int64_t row = 0; going && row < slice.count; row++) {
        if (parsed->rows.count < row) {
            move_up(&parsed->rows, &roles->schema, row);
        }
        char *fault = NULL;
        for (int i = 0; !fault && i < left; i++) {
            fault = read_use(parser, &roles->uses[parsed->left[i]], columns, slice.batch,
                             slice.first + row, parsed);
        }
        going = parser_end_row(parser, parsed, fault, 1);
    }
}
