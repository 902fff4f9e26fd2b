#include "data/text/printer.h"

#include "data/hdf5/columns.h"
#include "data/hdf5/data_file.h"
#include "data/text/parquet.h"

#include <ctype.h>

enum { STEP_VALUES = 1 << 14 };

// A dataset, and its values in the rows that are being printed.
typedef struct PrintedDataset {
    Array array; // {0} if it is not used
    bool is_text;
    Names texts;
    char *numbers;
} PrintedDataset;

struct Printer {
    PrintedDataset *parts;
    int part_count;
    bool matrix; // one part holds all columns; else a part is a column, of lists if it is wide
    int64_t rows, done, step;
    Text lines;
    size_t given; // of `lines`
};

// Whether each column is used. While the roles are unknown, all are.
static bool *used_columns(const Heading *heading, const ImportSpec *spec, const char *name) {
    bool *used = NEW(bool, heading->names.count);
    if (!roles_are_known(heading, spec)) {
        return memset(used, true, (size_t)heading->names.count);
    }
    Roles roles = roles_resolve(heading, spec, name);
    for (int i = 0; i < roles.use_count; i++) {
        used[roles.uses[i].column] = true;
    }
    return used;
}

static bool uses_text(const Hdf5File *file, const Heading *heading, const ImportSpec *spec) {
    bool *used = used_columns(heading, spec, file->name), found = false;
    for (int c = 0; c < heading->names.count; c++) {
        found |= used[c] && hdf5_holds_text(file, heading->names.items[c]);
    }
    return found;
}

bool printer_is_needed(const char *path, const ImportSpec *spec, bool may_be_unknown) {
    AUTO_SCOPE;
    Hdf5File file = hdf5_open(path, path);
    Heading heading = data_file_recognise(&file) ? (Heading){0} : columns_heading(&file, spec);
    return heading.names.count > 0 &&
           (roles_are_known(&heading, spec)
                ? spec->missing.count > 0 || uses_text(&file, &heading, spec)
                : may_be_unknown);
}

static void open_parts(Printer *printer, const Hdf5File *file, const Names *names,
                       const bool *used) {
    const Array *reference = NULL;
    int64_t width = printer->part_count;
    for (int p = 0; p < printer->part_count; p++) {
        PrintedDataset *part = &printer->parts[p];
        const char *name = printer->matrix ? "data" : names->items[p];
        if (!printer->matrix && !used[p]) {
            continue;
        }
        part->is_text = !printer->matrix && hdf5_holds_text(file, name);
        part->array = part->is_text ? hdf5_text_array(file, name) : hdf5_array(file, name);
        if (reference && part->array.rows != reference->rows) {
            fail(EXIT_INPUT, "%s gives %lld rows, but %s gives %lld", part->array.name,
                 (long long)part->array.rows, reference->name, (long long)reference->rows);
        }
        reference = &part->array;
        printer->rows = reference->rows;
        width += reference->width;
    }
    printer->step = divide_up(STEP_VALUES, MAX(width, 1));
}

// Within quotes.
static void add_string(Text *lines, const char *string) {
    for (const char *quote; (quote = strchr(string, '"')); string = quote + 1) {
        text_add_bytes(lines, string, (size_t)(quote + 1 - string));
        text_add_bytes(lines, "\"", 1);
    }
    text_add_bytes(lines, string, strlen(string));
}

static char kind_of(const Printer *printer, int column) {
    const PrintedDataset *part = &printer->parts[printer->matrix ? 0 : column];
    const Array *array = &part->array;
    double limit = values_exact_limit(array->type, array->float_bits);
    int kind = part->is_text                             ? KIND_TEXT
               : !type_is_float(array->type)             ? KIND_INTEGER
               : limit <= kind_exact_limit(KIND_FLOAT16) ? KIND_FLOAT16
               : limit <= kind_exact_limit(KIND_FLOAT32) ? KIND_FLOAT32
                                                         : KIND_FLOAT64;
    return (char)(array->width > 1 && !printer->matrix ? toupper(kind) : kind);
}

Printer *printer_open(const char *path, const ImportSpec *spec) {
    Hdf5File file = hdf5_open(path, path);
    Heading heading = columns_heading(&file, spec);
    bool *used = used_columns(&heading, spec, path);
    Printer *printer = NEW(Printer, 1);
    printer->matrix = columns_are_matrix(&file);
    printer->part_count = printer->matrix ? 1 : heading.names.count;
    printer->parts = NEW(PrintedDataset, printer->part_count);
    open_parts(printer, &file, &heading.names, used);
    hdf5_leave_to_arrays(&file);
    for (int c = 0; c < heading.names.count; c++) {
        text_add(&printer->lines, "\"%c:", kind_of(printer, c));
        add_string(&printer->lines, heading.names.items[c]);
        text_add(&printer->lines, "\",");
    }
    text_add(&printer->lines, "\"%c:%lld\"\n", KIND_OTHER, (long long)printer->rows);
    return printer;
}

static void read_part(PrintedDataset *part, int64_t first, int64_t count) {
    if (part->array.width == 0) {
        return;
    }
    if (part->is_text) {
        names_free(&part->texts);
        part->texts = hdf5_read_texts(&part->array, first, count);
    } else {
        part->numbers = memory_resize(part->numbers, (size_t)count, array_row_bytes(&part->array));
        array_read(&part->array, first, count, part->numbers);
    }
}

// NaN is an empty cell.
static void add_number(Text *lines, const char *value, Type type) {
    double number;
    if (!type_is_float(type)) {
        uint64_t id;
        values_to_ids((ValueBlock){.from = value, .type = type, .rows = 1, .columns = 1}, &id, 0,
                      &number);
        text_add(lines, type == TYPE_U64 ? "%llu" : "%lld", (unsigned long long)id);
        return;
    }
    number = type == TYPE_F32 ? *(const float *)value : *(const double *)value;
    if (!isnan(number)) {
        text_add(lines, "%.17g", number);
    }
}

static void add_part(Printer *printer, const PrintedDataset *part, int64_t row) {
    const Array *array = &part->array;
    Text *lines = &printer->lines;
    text_add_bytes(lines, "\"", part->is_text);
    for (int c = 0; c < array->width; c++) {
        int64_t at = row * array->width + c;
        text_add_bytes(lines, printer->matrix ? "," : PARQUET_LIST_SEPARATOR, c > 0);
        if (part->is_text) {
            add_string(lines, part->texts.items[at]);
        } else {
            add_number(lines, part->numbers + at * type_size(array->type), array->type);
        }
    }
    text_add_bytes(lines, "\"", part->is_text);
    text_add_bytes(lines, ",", 1);
}

// Returns false at the end.
static bool print_rows(Printer *printer) {
    int64_t count = MIN(printer->step, printer->rows - printer->done);
    printer->lines.length = printer->given = 0;
    for (int p = 0; count > 0 && p < printer->part_count; p++) {
        read_part(&printer->parts[p], printer->done, count);
    }
    for (int64_t row = 0; row < count; row++) {
        for (int p = 0; p < printer->part_count; p++) {
            add_part(printer, &printer->parts[p], row);
        }
        text_add_bytes(&printer->lines, "0\n", 2);
    }
    printer->done += count;
    return count > 0;
}

size_t printer_read(void *context, char *buffer, size_t bytes) {
    Printer *printer = context;
    size_t done = 0;
    while (done < bytes && (printer->given < printer->lines.length || print_rows(printer))) {
        size_t some = MIN(bytes - done, printer->lines.length - printer->given);
        memcpy(buffer + done, printer->lines.chars + printer->given, some);
        printer->given += some;
        done += some;
    }
    return done;
}
