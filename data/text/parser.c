#include "data/text/parser.h"

#include "data/text/quick.h"
#include "data/text/sniff.h"

static char column_kind(const TableParser *parser, int column) {
    return (char)(parser->table->kinds ? parser->table->kinds[column] : KIND_TEXT);
}

static bool continues(const TableParser *parser, const UseSpan *run, const ColumnUse *use) {
    const ColumnUse *first = run->first;
    return run->count < QUICK_CELLS &&
           column_kind(parser, use->column) == column_kind(parser, first->column) &&
           use->role == first->role && use->format == first->format &&
           use->column == first->column + run->count;
}

static void find_runs(TableParser *parser) {
    const Roles *roles = &parser->roles;
    parser->runs = NEW(UseSpan, roles->use_count);
    for (const ColumnUse *use = roles->uses; use < roles->uses + roles->use_count; use++) {
        if (use == roles->uses || !continues(parser, &parser->runs[parser->run_count - 1], use)) {
            parser->runs[parser->run_count++] = (UseSpan){.first = use};
        }
        parser->runs[parser->run_count - 1].count++;
    }
}

static void open_label(TableParser *parser, const ColumnUse *use) {
    const ImportSpec *spec = parser->spec;
    LabelParser *labels = &parser->labels[use->index];
    *labels = (LabelParser){.kind = sniff_labels(parser->table, use, spec),
                            .spec = spec->labels[use->label],
                            .missing = &spec->missing,
                            .decimal = parser->decimal};
    if (labels->spec.rule.range == LABELS_ANY && !labels->spec.name &&
        parser->table->dialect.heading.criteo.count) {
        labels->spec.rule = (LabelRule){.range = LABELS_CLASS_NUMBER, .classes = 2};
    }
    labels_open(labels);
    parser->roles.schema.labels[use->index].positive = names_copy(&labels->spec.positive);
}

void parser_open(TableParser *parser, const TextTable *table, const ImportSpec *spec) {
    const Heading *heading = &table->dialect.heading;
    *parser = (TableParser){.table = table,
                            .spec = spec,
                            .bag_separator = spec->bag_separator ? spec->bag_separator : "|"};
    parser->roles = roles_resolve(heading, spec, table->name);
    find_runs(parser);
    parser->decimal = sniff_decimal(table, &parser->roles, spec);
    if (heading->criteo.count && spec->dense_transformed == CHOICE_AUTO) {
        parser->roles.schema.dense_transformed =
            sniff_log_transformed(table, &parser->roles, parser->decimal);
    }
    parser->labels = NEW(LabelParser, parser->roles.schema.label_count);
    for (const ColumnUse *use = parser->roles.uses;
         use < parser->roles.uses + parser->roles.use_count; use++) {
        char kind = column_kind(parser, use->column);
        bool list = kind_is_list(kind);
        if (kind == KIND_OTHER || (list && use->role != ROLE_BAG)) {
            fail(EXIT_INPUT, "%s: column '%s' holds %s", table->name,
                 heading->names.items[use->column],
                 list ? "lists, so it belongs in data.bags"
                      : "nested values, which cannot be used");
        }
        if (use->role == ROLE_LABEL) {
            open_label(parser, use);
        }
    }
}

static const char *read_dense(const TableParser *parser, Cell cell, float *value) {
    double number;
    if (cell_is_missing(cell, &parser->spec->missing)) {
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
    return truth >= 0 || cell_equals(cell, "?") || cell_equals(cell, "-") ? NULL : fault;
}

static const char *read_id(const TableParser *parser, const ColumnUse *use, Cell cell,
                           uint64_t *id) {
    if (cell_is_missing(cell, &parser->spec->missing)) {
        *id = id_format_missing(use->format);
        return NULL;
    }
    if (use->thousands && cell_grouped(cell, use->thousands, id)) {
        return NULL;
    }
    double exact_limit = kind_exact_limit(column_kind(parser, use->column));
    return exact_limit > 0 ? cell_numeric_id(cell, exact_limit, id)
                           : cell_id(cell, use->format, id);
}

// Missing items are left out, so a missing cell is an empty bag.
static const char *read_bag(const TableParser *parser, const ColumnUse *use, Cell cell,
                            Rows *rows) {
    const Schema *schema = &parser->roles.schema;
    char kind = column_kind(parser, use->column);
    const char *separator = kind_is_list(kind) ? PARQUET_LIST_SEPARATOR : parser->bag_separator;
    size_t gap = strlen(separator);
    int32_t *offsets = rows->bag_offsets + rows->count * schema->bags.count + use->index;
    rows_reserve(rows, schema, rows->count + 1, offsets[0] + (int64_t)cell.length / 2 + 1);
    offsets[1] = offsets[0];
    if (cell.length > 1 && cell.at[0] == '[' && cell.at[cell.length - 1] == ']') {
        return "is a printed list; a bag is its ids with data.bag_separator between them";
    }
    for (const char *at = cell.at, *end = cell.at + cell.length; at < end;) {
        const char *stop = gap == 1 ? memchr(at, *separator, (size_t)(end - at))
                                    : memmem(at, (size_t)(end - at), separator, gap);
        Cell item = cell_trim((Cell){.at = at, .length = (size_t)((stop ? stop : end) - at)});
        at = stop ? stop + gap : end;
        if (!cell_is_missing(item, &parser->spec->missing)) {
            const char *fault = read_id(parser, use, item, &rows->bag_ids[offsets[1]++]);
            if (fault) {
                return fault;
            }
        }
    }
    return NULL;
}

static const char *read_cell(TableParser *parser, const ColumnUse *use, Cell cell,
                             ParsedPiece *parsed) {
    const Schema *schema = &parser->roles.schema;
    Rows *rows = &parsed->rows;
    int64_t row = rows->count;
    switch (use->role) {
    case ROLE_DENSE:
        return read_dense(parser, cell, &rows->dense[row * schema->dense.count + use->index]);
    case ROLE_SPARSE:
        return read_id(parser, use, cell, &rows->sparse[row * schema->sparse.count + use->index]);
    case ROLE_BAG:
        return read_bag(parser, use, cell, rows);
    case ROLE_LABEL:
        return labels_read(&parser->labels[use->index], &parsed->labels[use->index],
                           parsed->lines + 1, cell,
                           &rows->labels[row * schema->label_count + use->index]);
    case ROLE_GROUP:
        return read_id(parser, use, cell, &rows->group[row]);
    case ROLE_WEIGHT: {
        const char *fault = read_dense(parser, cell, &rows->weight[row]);
        return fault || rows->weight[row] >= 0 ? fault : "is not a weight: a number of 0 or more";
    }
    default:
        decoder_reserve(&parsed->row_id, MOST_UTF8_BYTES * cell.length);
        cell = cell_as_utf8(cell, parsed->row_id.chars);
        rows_set_row_id(rows, row, cell.at, cell.length);
        return NULL;
    }
}

// Returns a bit for each of the run's cells that is still to be read.
static uint64_t read_quickly(const TableParser *parser, UseSpan run, const Cell *cells,
                             Rows *rows) {
    const Schema *schema = &parser->roles.schema;
    const ColumnUse *use = run.first;
    if (parser->spec->missing.count > 0) { // digits may then mean a missing value
        return quick_none(run.count);
    }
    if (use->role == ROLE_DENSE) {
        return quick_read(QUICK_NUMBERS, cells, run.count,
                          rows->dense + rows->count * schema->dense.count + use->index);
    }
    // A number in Parquet is decimal, whatever its column's format, and a short float may be
    // rounded.
    char kind = column_kind(parser, use->column);
    if (use->role != ROLE_SPARSE || (use->format == ID_HEX && parser->table->kinds) ||
        kind == KIND_FLOAT16 || kind == KIND_FLOAT32) {
        return quick_none(run.count);
    }
    uint64_t *ids = rows->sparse + rows->count * schema->sparse.count + use->index;
    return quick_read(use->format == ID_HEX ? QUICK_HEX_IDS : QUICK_DECIMAL_IDS, cells, run.count,
                      ids);
}

static char *describe_cell(const TableParser *parser, int column, Cell cell, const char *fault) {
    const Heading *heading = &parser->table->dialect.heading;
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

// Adds the record as a row, or returns what is wrong with it, to be freed.
static char *read_record(TableParser *parser, ParsedPiece *parsed) {
    const Record *record = &parsed->record;
    const Roles *roles = &parser->roles;
    int width = parser->table->dialect.heading.names.count;
    if (record->fault) {
        return text_copy(record->fault);
    }
    if (record->count != width) {
        return text_format("the row has %d column%s, but %d are expected", record->count,
                           record->count == 1 ? "" : "s", width);
    }
    Rows *rows = &parsed->rows;
    if (rows->count == rows->capacity) {
        rows_reserve(rows, &roles->schema, rows->count + 1, 0);
    }
    for (const UseSpan *run = parser->runs; run < parser->runs + parser->run_count; run++) {
        uint64_t left = read_quickly(parser, *run, record->cells + run->first->column, rows);
        for (; left; left &= left - 1) {
            const ColumnUse *use = run->first + __builtin_ctzll(left);
            Cell cell = cell_trim(record->cells[use->column]);
            const char *fault = read_cell(parser, use, cell, parsed);
            if (fault) {
                return describe_cell(parser, use->column, cell, fault);
            }
        }
    }
    rows->count++;
    return NULL;
}

// A line of separators alone is blank too, unless it can be an unlabelled row with all missing.
static bool is_skipped(const TableParser *parser, const Record *record) {
    const TextTable *table = parser->table;
    bool may_be_row = !parser->roles.schema.label_count && record->count > 1 &&
                      record->count == table->dialect.heading.names.count;
    return table_is_header(table, record) ||
           (!may_be_row && !record->fault && record_is_blank(record));
}

void parser_parse(TableParser *parser, const Text *piece, ParsedPiece *parsed) {
    const TextTable *table = parser->table;
    rows_restart(&parsed->rows, &parser->roles.schema, 0);
    names_free(&parsed->faults);
    parsed->lines = parsed->bad_rows = 0;
    memset(parsed->labels, 0, sizeof parsed->labels);
    const char *at = piece->chars, *end = piece->chars + piece->length;
    while (at < end && parsed->bad_rows <= parser->spec->max_bad_rows) {
        at = record_split(&parsed->record, at, end, table->dialect.separator);
        AUTO_FREE char *fault =
            is_skipped(parser, &parsed->record) ? NULL : read_record(parser, parsed);
        if (fault && (parsed->bad_rows++ < MOST_LISTED_ROWS ||
                      parsed->bad_rows > parser->spec->max_bad_rows)) {
            parsed->bad_lines[parsed->faults.count] = parsed->lines + 1;
            names_add(&parsed->faults, fault);
        }
        parsed->lines += table->kinds ? 1 : parsed->record.lines;
    }
}
