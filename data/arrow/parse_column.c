#include "data/arrow/parse_column.h"

#include "data/arrow/parse_value.h"
#include "data/rows/quick.h"

#include <float.h>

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
               ? !arrow_parse_dense(pass->parser, value, &pass->dense[row * pass->stride])
               : !arrow_parse_id(pass->parser, pass->use, value, &pass->sparse[row * pass->stride]);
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

bool arrow_parse_column(const TableParser *parser, const ColumnUse *use,
                        const ArrowColumns *columns, BatchSlice slice, Rows *rows) {
    static const ArrowType nothing = {.kind = ARROW_NULL};
    if (use->column >= table_own_columns(parser->table) || use->length ||
        (use->role != ROLE_DENSE && use->role != ROLE_SPARSE)) {
        return false;
    }
    const Schema *schema = &parser->roles.schema;
    bool dense = use->role == ROLE_DENSE, own = arrow_has_column(columns, use->column);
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
    if (parser_may_be_quick(parser, use) && arrow_is_numeric(pass.type) &&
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
