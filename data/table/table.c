#include "data/table/table.h"

#include "data/rows/lists.h"

#include <ctype.h>
#include <stdlib.h>

Cell table_sample_cell(const Table *table, int row, int column) {
    const Names *record = &table->sample[row];
    int own = table_own_columns(table);
    return cell_of(column >= own          ? table->partition.items[column - own]
                   : record->count == own ? record->items[column]
                                          : "");
}

int table_list_length(const Table *table, int column, const char *separator) {
    AUTO(text_free) Text scratch = {0};
    int length = 0;
    for (int row = 0; row < table->sample_rows && length == 0; row++) {
        Cell cell = table_sample_cell(table, row, column);
        ListItems list = list_open(cell, separator ? separator : ",", &scratch);
        bool is_list = list.printed || (separator && strstr(cell.at, separator));
        while (is_list && length < MOST_CELLS && list_next(&list, &cell)) {
            length++;
        }
    }
    return length;
}

void table_measure_lists(Table *table) {
    Heading *heading = &table->heading;
    heading->list_lengths = NEW(int, heading->names.count);
    for (int c = 0; c < heading->names.count; c++) {
        heading->list_lengths[c] = table_list_length(table, c, NULL);
    }
}

// Undoes %XX. The result has room after it for the wide loads of quick.h.
static char *unescape(const char *at, const char *end) {
    char *text = NEW(char, end - at + 8), *to = text;
    for (; at < end; at++) {
        bool escaped = *at == '%' && end - at > 2 && isxdigit((unsigned char)at[1]) &&
                       isxdigit((unsigned char)at[2]);
        *to++ = (char)(escaped ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at);
        at += escaped ? 2 : 0;
    }
    return text;
}

void table_add_partition(Table *table, const char *path) {
    Heading *heading = &table->heading;
    const char *end = table->has_header ? strrchr(path, '/') : NULL;
    while (end && end > path) {
        const char *slash = memrchr(path, '/', (size_t)(end - path)),
                   *at = slash ? slash + 1 : path;
        const char *equals = memchr(at, '=', (size_t)(end - at));
        if (!equals || equals == at) {
            break;
        }
        char *name = unescape(at, equals), *value = unescape(equals + 1, end);
        if (schema_find(&heading->names, name) < 0) {
            *value = (char)(text_equals(value, "__HIVE_DEFAULT_PARTITION__") ? '\0' : *value);
            *APPEND(table->partition.items, table->partition.count) = value;
            names_add(&heading->names, name);
            if (heading->criteo.count) {
                names_add(&heading->criteo, "");
            }
        }
        end = slash;
    }
}

char *table_locate(const Table *table, int64_t line) {
    return text_format(table->separator ? "%s:%lld" : "%s: row %lld", table->name, (long long)line);
}
