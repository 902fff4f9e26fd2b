#include "data/text/table.h"

#include "runtime/base/files.h"
#include "runtime/base/units.h"

#include <stdlib.h>
#include <unistd.h>

enum { PIECE_BYTES = 512 << 10, LEAST_SAMPLE_LINES = 8 };

// At the end, gives the last line its newline.
static void read_more(TextTable *table, Text *text) {
    decoder_read(&table->decoder, text, PIECE_BYTES);
    if (!table->decoder.ended) {
        return;
    }
    if (table->helper.process) {
        parquet_finish(&table->helper, table->name);
    }
    if (text->length > 0 && text->chars[text->length - 1] != '\n') {
        decoder_reserve(text, 1);
        text->chars[text->length++] = '\n';
    }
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

static void take_kinds(TextTable *table) {
    Heading *heading = &table->dialect.heading;
    table->kinds = NEW(char, heading->names.count);
    for (int c = 0; c < heading->names.count; c++) {
        char *name = heading->names.items[c];
        if (strlen(name) < 2) {
            fail(EXIT_ERROR, "%s: the Parquet helper printed no header", table->name);
        }
        table->kinds[c] = name[0];
        memmove(name, name + 2, strlen(name) - 1);
    }
    table->rows = strtoll(heading->names.items[heading->names.count - 1], NULL, 10);
    heading->criteo = (Names){0};
    heading_recognise(heading);
    table->first_line = 1;
}

static Decoder open_decoder(TextTable *table, const char *path, Format format,
                            const ImportSpec *spec) {
    if (format == FORMAT_HDF5) {
        return (Decoder){
            .read = printer_read, .context = printer_open(path, spec), .name = table->name};
    }
    int descriptor = format == FORMAT_PARQUET ? parquet_start(&table->helper, path)
                     : strcmp(path, "-") == 0 ? STDIN_FILENO
                                              : file_open_input(path);
    table->stream = byte_stream_open(descriptor, table->name);
    return (Decoder){.read = byte_stream_read, .context = table->stream, .name = table->name};
}

void table_open(TextTable *table, const char *path, Format format, const ImportSpec *spec) {
    bool typed = format != FORMAT_TEXT;
    *table = (TextTable){.name = text_copy(import_display_name(path))};
    table->decoder = open_decoder(table, path, format, spec);
    Text *text = &table->pending;
    do {
        read_more(table, text);
    } while (!table->decoder.ended && text->length < MOST_RECORD_BYTES &&
             count_lines(text->chars, text->length) < LEAST_SAMPLE_LINES);
    if (text_starts_with(text->chars, "\xef\xbb\xbf")) {
        drop_front(text, 3);
    }
    const char *last = memrchr(text->chars, '\n', text->length);
    if (!last && text->length > 0) {
        table_refuse_endless(table, 1);
    }
    ImportSpec helper_spec = {.separator = ',', .header = CHOICE_YES};
    table->dialect = dialect_detect(text->chars, last ? (size_t)(last + 1 - text->chars) : 0,
                                    typed ? &helper_spec : spec, table->name);
    table->first_line = 1 + count_lines(text->chars, table->dialect.data_start);
    drop_front(text, table->dialect.data_start);
    if (typed) {
        take_kinds(table);
    }
}

static void copy_text(Text *to, const char *from, size_t length) {
    to->length = 0;
    decoder_reserve(to, length);
    memcpy(to->chars, from, length);
    memset(to->chars + length, 0, TEXT_PADDING);
    to->length = length;
}

bool table_next(TextTable *table, TablePiece *piece) {
    Text *text = &piece->text;
    if (text->capacity > 4 * PIECE_BYTES) { // after a very long record
        text_free(text);
    }
    copy_text(text, table->pending.chars, table->pending.length);
    size_t whole = 0;
    while (!table->decoder.ended && whole == 0 && text->length <= MOST_RECORD_BYTES) {
        read_more(table, text);
        whole = records_whole(text->chars, text->length, table->dialect.separator);
    }
    piece->endless = whole == 0 && !table->decoder.ended;
    table->decoder.ended |= piece->endless;
    whole = table->decoder.ended ? text->length : whole;
    copy_text(&table->pending, text->chars + whole, text->length - whole);
    text->length = piece->endless ? 0 : whole;
    piece->share = table->decoder.ended ? 1 : table->stream ? byte_stream_share(table->stream) : 0;
    return text->length > 0 || piece->endless;
}

char *table_locate(const TextTable *table, int64_t line) {
    return text_format(table->kinds ? "%s: row %lld" : "%s:%lld", table->name, (long long)line);
}

void table_refuse_endless(const TextTable *table, int64_t line) {
    fail(EXIT_INPUT, "%s: the row is longer than the limit of %s, or a quote in it is never closed",
         table_locate(table, line), text_bytes(MOST_RECORD_BYTES).chars);
}

bool table_is_header(const TextTable *table, const Record *record) {
    const Names *names = &table->dialect.heading.names;
    bool same = table->dialect.has_header && !table->kinds && record->count == names->count &&
                names->count > 1;
    for (int c = 0; same && c < names->count; c++) {
        same = cell_equals(cell_trim(record->cells[c]), names->items[c]);
    }
    return same;
}
