#include "data/text/text_table.h"

#include "data/rows/quick.h"
#include "data/table/criteo_layout.h"
#include "data/table/parser.h"
#include "data/text/dialect.h"
#include "data/text/encoding.h"
#include "data/text/stream.h"
#include "runtime/base/files.h"

#include <unistd.h>

enum { PIECE_BYTES = 512 << 10, LEAST_SAMPLE_LINES = 8 };

static const char ENDLESS[] =
    "the row is longer than the limit of 8 MiB, or a quote in it is never closed";
_Static_assert(MOST_RECORD_BYTES == 8 << 20, "as the message says");

typedef struct TextTable {
    Table base;
    ByteStream *stream;
    Decoder decoder;
    Syntax syntax;
    Text pending; // read, and not yet handed out
} TextTable;

typedef struct TextPiece {
    Text text;    // ends in a newline, and is padded
    bool endless; // in place of text: the next record is longer than MOST_RECORD_BYTES
    Record record;
} TextPiece;

// At the end, gives the last line its newline.
static void read_more(TextTable *table, Text *text) {
    decoder_read(&table->decoder, text, PIECE_BYTES);
    if (table->decoder.ended && text->length > 0 && text->chars[text->length - 1] != '\n') {
        decoder_reserve(text, 1);
        text->chars[text->length++] = '\n';
    }
}

static void copy_text(Text *to, const char *from, size_t length) {
    to->length = 0;
    decoder_reserve(to, length);
    memcpy(to->chars, from, length);
    memset(to->chars + length, 0, TEXT_PADDING);
    to->length = length;
}

static bool next_piece(Table *base, void *memory, double *share) {
    TextTable *table = (TextTable *)base;
    TextPiece *piece = memory;
    Text *text = &piece->text;
    if (text->capacity > 4 * PIECE_BYTES) { // after a very long record
        text_free(text);
    }
    copy_text(text, table->pending.chars, table->pending.length);
    size_t whole = 0;
    while (!table->decoder.ended && whole == 0 && text->length <= MOST_RECORD_BYTES) {
        read_more(table, text);
        whole = records_whole(text->chars, text->length, &table->syntax);
    }
    piece->endless = whole == 0 && !table->decoder.ended;
    table->decoder.ended |= piece->endless;
    whole = table->decoder.ended ? text->length : whole;
    copy_text(&table->pending, text->chars + whole, text->length - whole);
    text->length = piece->endless ? 0 : whole;
    *share = table->decoder.ended ? 1 : byte_stream_share(table->stream);
    return text->length > 0 || piece->endless;
}

// Whether a record is the header again, as in files that were joined, perhaps as a comment.
static bool is_header(const Table *table, const Record *record) {
    int width = table_own_columns(table);
    bool same = table->has_header && record->count == width && width > 1;
    for (int c = width - 1; same && c >= 0; c--) {
        Cell cell = cell_trim(record->cells[c]);
        bool marked = c == 0 && cell.length > 0 && *cell.at == '#';
        same =
            cell_equals(cell, table->heading.names.items[c]) ||
            (marked && cell_equals(cell_trim((Cell){.at = cell.at + 1, .length = cell.length - 1}),
                                   table->heading.names.items[c]));
    }
    return same;
}

static void add_partition(const Table *table, Record *record) {
    for (int i = 0; i < table->partition.count; i++) {
        record_add(record, cell_of(table->partition.items[i]));
    }
}

// Returns a bit for each of the run's cells that is still to be read.
static uint64_t read_quickly(const TableParser *parser, UseSpan span, const Cell *cells,
                             Rows *rows) {
    const Schema *schema = &parser->roles.schema;
    const ColumnUse *use = span.first;
    if (!parser_may_be_quick(parser, use)) {
        return quick_none(span.count);
    }
    if (use->role == ROLE_DENSE) {
        return quick_read(QUICK_NUMBERS, cells, span.count,
                          rows->dense + rows->count * schema->dense.count + use->index);
    }
    return quick_read(use->format == ID_HEX ? QUICK_HEX_IDS : QUICK_DECIMAL_IDS, cells, span.count,
                      rows->sparse + rows->count * schema->sparse.count + use->index);
}

// Returns what is wrong with the record, to be freed, or NULL.
static char *read_record(TableParser *parser, Record *record, ParsedPiece *parsed) {
    int width = table_own_columns(parser->table);
    if (record->fault) {
        return text_copy(record->fault);
    }
    if (record->count != width) {
        return text_format("the row has %d column%s, but %d are expected", record->count,
                           record->count == 1 ? "" : "s", width);
    }
    add_partition(parser->table, record);
    Rows *rows = &parsed->rows;
    if (rows->count == rows->capacity) {
        rows_reserve(rows, &parser->roles.schema, rows->count + 1, 0);
    }
    for (const UseSpan *span = parser->spans; span < parser->spans + parser->span_count; span++) {
        uint64_t left = read_quickly(parser, *span, record->cells + span->first->column, rows);
        for (; left; left &= left - 1) {
            const ColumnUse *use = span->first + __builtin_ctzll(left);
            Cell cell = cell_trim(record->cells[use->column]);
            const char *fault = parser_read_cell(parser, use, cell, parsed);
            if (fault) {
                return parser_describe(parser, use->column, cell, fault);
            }
        }
    }
    return NULL;
}

// A line of separators alone is blank too, unless it can be an unlabelled row with all missing.
static bool is_skipped(const TableParser *parser, const Record *record) {
    bool may_be_row = !parser->roles.schema.label_count && record->count > 1 &&
                      record->count == table_own_columns(parser->table);
    return is_header(parser->table, record) ||
           (!may_be_row && !record->fault && record_is_blank(record));
}

static void parse_piece(TableParser *parser, void *memory, ParsedPiece *parsed) {
    const TextTable *table = (const TextTable *)parser->table;
    TextPiece *piece = memory;
    Record *record = &piece->record;
    parser_restart(parser, parsed, 0);
    parsed->fatal = piece->endless ? ENDLESS : NULL;
    const char *end = piece->text.chars + piece->text.length;
    for (const char *at = piece->text.chars, *next; at < end; at = next) {
        next = record_split(record, at, end, &table->syntax);
        if (record->lines > 1 && !parsed->swallowed && parser->spec->quotes == QUOTES_AUTO &&
            record_looks_like_rows(at, next, &table->syntax, table_own_columns(&table->base))) {
            parsed->swallowed = parsed->lines + 1;
        }
        if (is_skipped(parser, record)) {
            parsed->lines += record->lines;
        } else if (!parser_end_row(parser, parsed, read_record(parser, record, parsed),
                                   record->lines)) {
            break;
        }
    }
}

static void visit_cells(Table *base, VisitCells visit, void *context) {
    TextPiece piece = {0};
    Record *record = &piece.record;
    int64_t line = base->first_line;
    for (double share; next_piece(base, &piece, &share);) {
        if (piece.endless) {
            fail(EXIT_INPUT, "%s: %s", table_locate(base, line), ENDLESS);
        }
        const char *end = piece.text.chars + piece.text.length;
        for (const char *at = piece.text.chars; at < end; line += record->lines) {
            at = record_split(record, at, end, &((TextTable *)base)->syntax);
            if (record_is_blank(record) || is_header(base, record)) {
                continue;
            }
            bool whole = !record->fault && record->count == table_own_columns(base);
            add_partition(base, record);
            for (int c = 0; whole && c < record->count; c++) {
                record->cells[c] = cell_trim(record->cells[c]);
            }
            visit(context, whole ? record->cells : NULL, line);
        }
    }
    text_free(&piece.text);
}

static int64_t count_lines(const char *text, size_t length) {
    int64_t lines = 0;
    for (size_t i = 0; i < length; i++) {
        lines += text[i] == '\n';
    }
    return lines;
}

static void drop_front(Text *text, size_t bytes) {
    text->length -= bytes;
    memmove(text->chars, text->chars + bytes, text->length + 1);
}

static TextTable *read_first_lines(const char *path) {
    static const TableKind kind = {.piece_bytes = sizeof(TextPiece),
                                   .next = next_piece,
                                   .parse = parse_piece,
                                   .visit = visit_cells};
    TextTable *table = NEW(TextTable, 1);
    char *name = text_copy(import_display_name(path));
    table->base = (Table){.kind = &kind, .name = name};
    table->stream =
        byte_stream_open(strcmp(path, "-") == 0 ? STDIN_FILENO : file_open_input(path), name);
    table->decoder = (Decoder){.read = byte_stream_read, .context = table->stream, .name = name};
    Text *text = &table->pending;
    do {
        read_more(table, text);
    } while (!table->decoder.ended && text->length < MOST_RECORD_BYTES &&
             count_lines(text->chars, text->length) < LEAST_SAMPLE_LINES);
    if (text_starts_with(text->chars, "\xef\xbb\xbf")) {
        drop_front(text, 3);
    }
    return table;
}

Table *text_table_open(const char *path, const ImportSpec *spec) {
    TextTable *table = read_first_lines(path);
    Table *base = &table->base;
    Text *text = &table->pending;
    const char *last = memrchr(text->chars, '\n', text->length);
    if (!last && text->length > 0) {
        fail(EXIT_INPUT, "%s:1: %s", base->name, ENDLESS);
    }
    Dialect dialect =
        dialect_detect(text->chars, last ? (size_t)(last + 1 - text->chars) : 0, spec, base->name);
    table->syntax = dialect.syntax;
    base->heading = dialect.heading;
    base->has_header = dialect.has_header;
    base->separator = dialect.syntax.separator;
    base->sample = dialect.sample.records + dialect.first_row;
    base->sample_rows = dialect.sample.count - dialect.first_row;
    base->first_line = 1 + count_lines(text->chars, dialect.data_start);
    drop_front(text, dialect.data_start);
    table_add_partition(base, path);
    if (!dialect.has_given_names) {
        criteo_layout_by_content(base);
    }
    table_measure_lists(base);
    return base;
}

bool text_file_is_empty(const char *path) {
    enum { MOST_BYTES = 64 }; // of gzip or zstd around nothing
    int64_t size = file_size(path);
    if (size < 0 || size > MOST_BYTES) {
        return false;
    }
    AUTO_SCOPE;
    const Text *text = &read_first_lines(path)->pending;
    return cell_trim((Cell){.at = text->chars, .length = text->length}).length == 0;
}
