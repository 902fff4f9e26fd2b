#include "data/import/npy.h"

#include "data/rows/times.h"
#include "runtime/base/files.h"

#include <iconv.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_HEADER_BYTES = 4096, MOST_COLUMNS = 1 << 16, MOST_ROW_BYTES = 8 << 20 };

// The text after a key of the header, which is a Python dictionary.
static const char *header_value(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "': (") : "";
}

static void close_converter(void *converter) {
    iconv_close(converter);
}

// Strings have one size, and zeros after their ends. They are bytes, or UTF-32 in TYPE_U32.
static Names read_texts(const ColumnArray *column, int64_t first, int64_t count) {
    const Array *array = &column->array;
    size_t size = array_row_bytes(array) / (size_t)column->width;
    AUTO_FREE char *values = memory_resize(NULL, (size_t)count, array_row_bytes(array));
    AUTO_FREE char *text = NEW(char, size + 1);
    array_read(array, first, count, values);
    iconv_t converter = iconv_open("UTF-8", "WCHAR_T");
    REQUIRE((intptr_t)converter != -1);
    fail_push(close_converter, converter);
    Names texts = {0};
    for (int64_t i = 0; i < count * column->width; i++) {
        char *from = values + i * size, *to = memset(text, 0, size);
        if (array->type == TYPE_U8) {
            memcpy(to, from, size);
        } else if (iconv(converter, &from, &(size_t){size}, &to, &(size_t){size}) == (size_t)-1) {
            fail(EXIT_INPUT, "%s: row %lld is not Unicode text", array->name,
                 (long long)(first + i / column->width + 1));
        }
        names_add(&texts, text);
    }
    fail_pop();
    return texts;
}

// datetime64 and timedelta64: <M8[ns] and <m8[D].
static bool choose_time(const char *code, ColumnArray *column) {
    static const struct {
        const char *unit;
        char arrow_unit;
        int64_t factor;
    } units[] = {{"D]", 's', DAY_SECONDS}, {"h]", 's', 3600}, {"m]", 's', 60}, {"s]", 's', 1},
                 {"ms]", 'm', 1},          {"us]", 'u', 1},   {"ns]", 'n', 1}};
    for (int i = 0; TEXT_ANY(text_starts_with, code, "<M8[", "<m8[") && i < COUNT_OF(units); i++) {
        if (text_starts_with(code + 4, units[i].unit)) {
            column->format = text_format(code[1] == 'M' ? "ts%c:" : "tD%c", units[i].arrow_unit);
            column->factor = units[i].factor;
        }
    }
    return column->factor > 0;
}

// Returns the type in which the array is read, and in *size how many of those make one value.
static Type choose_type(const char *code, ColumnArray *column, int64_t *size, const char *name) {
    static const struct {
        const char *code; // with its closing quote
        Type type;
    } types[] = {{"|i1'", TYPE_I8},  {"<i2'", TYPE_I16}, {"<i4'", TYPE_I32}, {"<i8'", TYPE_I64},
                 {"|u1'", TYPE_U8},  {"<u2'", TYPE_U16}, {"<u4'", TYPE_U32}, {"<u8'", TYPE_U64},
                 {"<f4'", TYPE_F32}, {"<f8'", TYPE_F64}, {"|b1'", TYPE_U8}};
    *size = 1;
    for (int i = 0; i < COUNT_OF(types); i++) {
        if (text_starts_with(code, types[i].code)) {
            return types[i].type;
        }
    }
    if (text_starts_with(code, "<f2'")) {
        column->format = "e";
        return TYPE_U16;
    }
    if (choose_time(code, column)) {
        return TYPE_I64;
    }
    if (TEXT_ANY(text_starts_with, code, "|S", "<U") && (*size = strtoll(code + 2, NULL, 10)) > 0) {
        column->read_texts = read_texts;
        return code[1] == 'S' ? TYPE_U8 : TYPE_U32;
    }
    if (text_starts_with(code, "|O")) {
        fail(
            EXIT_INPUT,
            "%s: the array is a pickle of Python objects; save it after astype(str), or as Parquet",
            name);
    }
    fail(EXIT_INPUT, "%s: the type '%.*s' is not a little-endian integer, float, string or time",
         name, (int)strcspn(code, "'"), code);
}

ColumnArray npy_open_column(int descriptor, char *name) {
    unsigned char start[12];
    char header[MOST_HEADER_BYTES + 1] = "";
    uint32_t length = 0;
    file_read_at(descriptor, name, start, sizeof start, 0);
    int length_bytes = start[6] == 1 ? 2 : 4;
    memcpy(&length, start + 8, (size_t)length_bytes);
    if (memcmp(start, "\x93NUMPY", 6) != 0 || length > MOST_HEADER_BYTES) {
        fail(EXIT_INPUT, "%s: this is not a NumPy array of numbers", name);
    }
    file_read_at(descriptor, name, header, length, 8 + length_bytes);
    int64_t shape[2] = {1, 1}, offset = 8 + length_bytes + length, size;
    const char *at = header_value(header, "shape");
    for (int d = 0; d < 2 && *at >= '0' && *at <= '9'; d++) {
        char *end;
        shape[d] = strtoll(at, &end, 10);
        at = end + strspn(end, "L, ");
    }
    if (*at != ')' || shape[1] < 1 || shape[1] > MOST_COLUMNS) {
        fail(EXIT_INPUT, "%s: the array must have a line for each row, and 1 to %d columns", name,
             MOST_COLUMNS);
    }
    ColumnArray column = {.width = (int)shape[1]};
    Type type = choose_type(header_value(header, "descr"), &column, &size, name);
    bool by_column = text_starts_with(header_value(header, "fortran_order"), "True");
    if (size > MOST_ROW_BYTES / shape[1] || (by_column && size > 1)) {
        fail(EXIT_INPUT,
             "%s: its strings are in Fortran's order, or a row has more than %d characters", name,
             MOST_ROW_BYTES);
    }
    Array *array = &column.array;
    *array = array_contiguous(name, descriptor, offset, type, shape[0], (int)(shape[1] * size));
    array->by_column = by_column;
    if ((lseek(descriptor, 0, SEEK_END) - offset) / (int64_t)array_row_bytes(array) < array->rows) {
        fail(EXIT_INPUT, "%s: the file is cut short of its %lld rows", name,
             (long long)array->rows);
    }
    return column;
}

Array npy_open_array(int descriptor, char *name) {
    ColumnArray column = npy_open_column(descriptor, name);
    if (column.format || column.read_texts) {
        fail(EXIT_INPUT, "%s: the type is not a little-endian integer, float32 or float64", name);
    }
    return column.array;
}
