#include "data/arrow/arrow_table.h"

#include "data/arrow/batch_rows.h"
#include "data/table/criteo_layout.h"

// Batches are read in groups, which threads then parse in slices.
enum { GROUP_ROWS = 4 * SLICE_ROWS, GROUP_BATCHES = SAMPLE_ROWS };

typedef struct ArrowTable {
    Table base;
    struct ArrowArrayStream *stream;
    ArrowColumns columns;
    struct ArrowArray batches[GROUP_BATCHES];
    int count, next;        // of those
    int64_t next_row;       // within that one
    int64_t rows, rows_out; // in all, or 0; and in the slices so far
    bool ended;
} ArrowTable;

static void release_group(void *resource, UNUSED void *unused) {
    ArrowTable *table = resource;
    for (int i = 0; i < table->count; i++) {
        arrow_release_batch(&table->batches[i]);
    }
    table->count = table->next = 0;
}

// The hold is always later than the batches, some of which are scopes of the table's.
static bool read_group(Table *base) {
    ArrowTable *table = (ArrowTable *)base;
    Scope *outer = scope_enter(scope_of(table));
    scope_release(release_group, table);
    int64_t rows = 0;
    while (!table->ended && rows < GROUP_ROWS && table->count < GROUP_BATCHES) {
        struct ArrowArray *batch = &table->batches[table->count];
        table->ended = !arrow_read_batch(table->stream, base->name, table->columns.count, batch);
        if (table->ended || batch->length == 0) {
            arrow_release_batch(batch);
            continue;
        }
        rows += batch->length;
        table->count++;
        scope_forget(release_group, table);
        scope_hold(scope_current(), release_group, table, NULL);
    }
    table->rows = table->ended ? table->rows_out + rows : table->rows;
    scope_enter(outer);
    return table->count > 0;
}

static bool next_slice(Table *base, void *piece, double *share) {
    ArrowTable *table = (ArrowTable *)base;
    if (table->next == table->count) {
        return false;
    }
    const struct ArrowArray *batch = &table->batches[table->next];
    int64_t count = MIN(batch->length - table->next_row, SLICE_ROWS);
    *(BatchSlice *)piece = (BatchSlice){.batch = batch, .first = table->next_row, .count = count};
    table->next_row = (table->next_row + count) % batch->length;
    table->next += table->next_row == 0;
    table->rows_out += count;
    *share = table->rows > 0 ? MIN((double)table->rows_out / (double)table->rows, 1) : 0;
    return true;
}

static void check_uses(const TableParser *parser) {
    batch_check_uses(parser, &((const ArrowTable *)parser->table)->columns, parser->table->name);
}

static void parse_slice(TableParser *parser, void *piece, ParsedPiece *parsed) {
    batch_parse(parser, &((const ArrowTable *)parser->table)->columns, *(BatchSlice *)piece,
                parsed);
}

static ArrowValue value_at(const ArrowTable *table, const struct ArrowArray *batch, int64_t row,
                           int column) {
    return arrow_value(&table->columns.types[column], batch->children[column], batch->offset + row);
}

static void visit_cells(Table *base, VisitCells visit, void *context) {
    const ArrowTable *table = (ArrowTable *)base;
    int own = table->columns.count;
    Cell *cells = NEW(Cell, base->heading.names.count);
    Text *texts = NEW(Text, own);
    for (int i = 0; i < base->partition.count; i++) {
        cells[own + i] = cell_trim(cell_of(base->partition.items[i]));
    }
    int64_t line = 1;
    do {
        for (const struct ArrowArray *batch = table->batches; batch < table->batches + table->count;
             batch++) {
            for (int64_t row = 0; row < batch->length; row++) {
                for (int c = 0; c < own; c++) {
                    texts[c].length = 0;
                    arrow_print(value_at(table, batch, row, c), INT64_MAX, &texts[c]);
                    cells[c] = (Cell){.at = texts[c].chars, .length = texts[c].length};
                }
                visit(context, cells, line++);
            }
        }
    } while (read_group(base));
}

// Typed lists are only measured, and are empty in the sample.
static void take_sample(ArrowTable *table) {
    Table *base = &table->base;
    int own = table->columns.count;
    Names *sample = NEW(Names, SAMPLE_ROWS);
    AUTO_FREE int *lengths = NEW(int, own);
    for (const struct ArrowArray *batch = table->batches; batch < table->batches + table->count;
         batch++) {
        for (int64_t row = 0; row < batch->length && base->sample_rows < SAMPLE_ROWS; row++) {
            Names *cells = &sample[base->sample_rows++];
            *cells = (Names){.items = NEW(char *, own), .count = own};
            for (int c = 0; c < own; c++) {
                char buffer[ARROW_TEXT_BYTES];
                ArrowValue value = value_at(table, batch, row, c);
                cells->items[c] = cell_copy(arrow_text(value, buffer));
                if (base->types[c].is_list && value.type && lengths[c] == 0) {
                    lengths[c] = (int)MIN(arrow_items(value).count, MOST_CELLS);
                }
            }
        }
    }
    base->sample = sample;
    table_measure_lists(base);
    for (int c = 0; c < own; c++) {
        const ArrowType *type = arrow_plain_type(&table->columns.types[c]);
        if (base->types[c].is_list) {
            base->heading.list_lengths[c] =
                type->layout == LAYOUT_FIXED ? MIN(type->size, MOST_CELLS) : lengths[c];
        }
    }
}

Table *arrow_table_open(struct ArrowArrayStream *stream, const char *path, int64_t rows) {
    static const TableKind kind = {.piece_bytes = sizeof(BatchSlice),
                                   .next = next_slice,
                                   .refill = read_group,
                                   .check = check_uses,
                                   .parse = parse_slice,
                                   .visit = visit_cells};
    ArrowTable *table = NEW(ArrowTable, 1);
    Table *base = &table->base;
    *base = (Table){.kind = &kind, .name = text_copy(path), .has_header = true, .first_line = 1};
    table->stream = stream;
    table->rows = rows;
    struct ArrowSchema schema;
    arrow_read_schema(stream, path, &schema);
    fail_push(arrow_release_schema, &schema);
    table->columns = arrow_columns(&schema, &base->heading.names);
    fail_pop();
    heading_recognise(&base->heading);
    table_add_partition(base, path);
    batch_describe_columns(&table->columns, base);
    read_group(base);
    take_sample(table);
    criteo_layout_by_content(base);
    return base;
}
