// Dense and sparse columns are read a column at a time. The others, and any column with a fault,
// are then read by rows, which is where bad rows are found.
#include "data/arrow/batch_rows.h"

#include "data/arrow/parse_value.h"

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

void batch_describe_columns(const ArrowColumns *columns, Table *table) {
    table->types =
        memory_resize(table->types, (size_t)(columns->first + columns->count), sizeof(ColumnType));
    for (int c = 0; c < columns->count; c++) {
        const ArrowType *type = arrow_plain_type(&columns->types[c]);
        const ArrowType *item = type->kind == ARROW_LIST ? arrow_plain_type(type->values) : type;
        table->types[columns->first + c] = (ColumnType){
            .is_list = type->kind == ARROW_LIST,
            .is_number = arrow_is_numeric(type),
            .float_bits = item->kind == ARROW_FLOAT ? arrow_significand_bits(item) : 0};
    }
}

void batch_check_uses(const TableParser *parser, const ArrowColumns *columns, const char *name) {
    const Roles *roles = &parser->roles;
    for (const ColumnUse *use = roles->uses; use < roles->uses + roles->use_count; use++) {
        const char *fault =
            arrow_has_column(columns, use->column)
                ? misfit(arrow_plain_type(&columns->types[use->column - columns->first]), use,
                         parser->spec)
                : NULL;
        if (fault) {
            fail(EXIT_INPUT, "%s: column '%s' holds %s", name,
                 parser->table->heading.names.items[use->column], fault);
        }
    }
}

// Returns what is wrong with the row's value, to be freed, or NULL.
static char *read_use(TableParser *parser, const ColumnUse *use, const ArrowColumns *columns,
                      const struct ArrowArray *batch, int64_t row, ParsedPiece *parsed) {
    enum { SHOWN_ITEMS = 30 };
    const Table *table = parser->table;
    int folder = use->column - table_own_columns(table), column = use->column - columns->first;
    if (!arrow_has_column(columns, use->column)) {
        Cell cell = cell_trim(cell_of(folder >= 0 ? table->partition.items[folder] : ""));
        const char *fault = parser_read_cell(parser, use, cell, parsed);
        return fault ? parser_describe(parser, use->column, cell, fault) : NULL;
    }
    ArrowValue value =
        arrow_value(&columns->types[column], batch->children[column], batch->offset + row);
    const char *fault = arrow_parse_value(parser, use, value, parsed);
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
        left += !arrow_parse_column(parser, &roles->uses[u], columns, slice, &parsed->rows);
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
