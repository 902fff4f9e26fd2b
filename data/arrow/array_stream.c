#include "data/arrow/array_stream.h"

#include "data/arrow/stream.h"

enum { BATCH_VALUES = 1 << 19 };

typedef struct ArrayStream {
    struct ArrowArrayStream stream;
    const ColumnArray *columns;
    int count;
    int64_t rows, done, batch_rows;
} ArrayStream;

// Floats that the file has in fewer bits than they are read in go back to those.
static Type sent_type(const Array *array) {
    return array->type != TYPE_F64 || array->float_bits == 0 || array->float_bits > 24 ? array->type
           : array->float_bits > 11                                                    ? TYPE_F32
                                                                                       : TYPE_F16;
}

static const char *format_of(const ColumnArray *column) {
    static const char *const formats[] = {
        [TYPE_I8] = "c",  [TYPE_U8] = "C",  [TYPE_I16] = "s", [TYPE_U16] = "S",
        [TYPE_I32] = "i", [TYPE_U32] = "I", [TYPE_I64] = "l", [TYPE_U64] = "L",
        [TYPE_F16] = "e", [TYPE_F32] = "f", [TYPE_F64] = "g"};
    return !column->width       ? "n"
           : column->read_texts ? "U"
           : column->format     ? column->format
                                : formats[sent_type(&column->array)];
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    const ArrayStream *own = (ArrayStream *)stream;
    Scope *scope = scope_open();
    *schema = (struct ArrowSchema){.format = "+s",
                                   .n_children = own->count,
                                   .children = NEW(struct ArrowSchema *, own->count)};
    for (int c = 0; c < own->count; c++) {
        const ColumnArray *column = &own->columns[c];
        struct ArrowSchema *field = schema->children[c] = NEW(struct ArrowSchema, 2);
        field[0] = field[1] =
            (struct ArrowSchema){.format = format_of(column), .name = column->name};
        if (column->width > 1) {
            field->format = text_format("+w:%d", column->width);
            field->n_children = 1;
            field->children = memory_copy(&(struct ArrowSchema *){field + 1}, sizeof(void *));
        }
    }
    scope_close(scope);
    arrow_own_schema(schema, scope);
    return 0;
}

static void fill_texts(const ColumnArray *column, int64_t first, int64_t count,
                       struct ArrowArray *values) {
    AUTO(names_free) Names texts = column->read_texts(column, first, count);
    int64_t *offsets = NEW(int64_t, texts.count + 1);
    Text bytes = {0};
    for (int i = 0; i < texts.count; i++) {
        text_add_bytes(&bytes, texts.items[i], strlen(texts.items[i]));
        offsets[i + 1] = (int64_t)bytes.length;
    }
    values->buffers[1] = offsets;
    values->buffers[2] = bytes.chars;
}

// `rows` are whole rows of the array.
static void fill_numbers(const ColumnArray *column, const char *rows, struct ArrowArray *values) {
    const Array *array = &column->array;
    size_t size = type_size(array->type);
    Type sent = sent_type(array);
    char *numbers = memory_resize(NULL, (size_t)values->length, size);
    uint8_t *valid = column->factor ? NEW(uint8_t, values->length / 8 + 1) : NULL;
    for (int64_t i = 0; i < values->length; i++) {
        const char *from =
            rows + (i / column->width * array->width + column->first + i % column->width) * size;
        if (sent != array->type) {
            typed_store(numbers, sent, i, (float)*(const double *)from);
        } else if (valid) {
            valid[i >> 3] |= (uint8_t)((*(const int64_t *)from != INT64_MIN) << (i & 7));
            ((uint64_t *)numbers)[i] = *(const uint64_t *)from * (uint64_t)column->factor;
        } else {
            memcpy(numbers + i * size, from, size);
        }
    }
    values->null_count = valid ? -1 : 0;
    values->buffers[0] = valid;
    values->buffers[1] = numbers;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    ArrayStream *own = (ArrayStream *)stream;
    int64_t count = MIN(own->batch_rows, own->rows - own->done);
    *batch = (struct ArrowArray){.length = count, .n_children = own->count};
    if (count == 0) {
        return 0;
    }
    Scope *scope = scope_open();
    batch->children = NEW(struct ArrowArray *, own->count);
    char *rows = NULL; // the columns of a matrix follow one another, and share them
    for (int c = 0; c < own->count; c++) {
        const ColumnArray *column = &own->columns[c];
        struct ArrowArray *list = NEW(struct ArrowArray, 2), *values = list + 1;
        *values = (struct ArrowArray){.length = count * MAX(column->width, 1),
                                      .buffers = NEW(const void *, 3)};
        *list = (struct ArrowArray){.length = count,
                                    .buffers = NEW(const void *, 1),
                                    .children = memory_copy(&values, sizeof(void *))};
        batch->children[c] = column->width > 1 ? list : values;
        if (column->read_texts) {
            fill_texts(column, own->done, count, values);
        } else if (column->width) {
            if (column->first == 0 || !rows) {
                rows = memory_resize(rows, (size_t)count, array_row_bytes(&column->array));
                array_read(&column->array, own->done, count, rows);
            }
            fill_numbers(column, rows, values);
        }
    }
    memory_free(rows);
    own->done += count;
    scope_close(scope);
    arrow_own_batch(batch, scope);
    return 0;
}

struct ArrowArrayStream *array_stream_open(const ColumnArray *columns, int count, int64_t *rows) {
    const Array *reference = NULL;
    int64_t values = count;
    for (const ColumnArray *column = columns; column < columns + count; column++) {
        if (column->width && reference && column->array.rows != reference->rows) {
            fail(EXIT_INPUT, "%s gives %lld rows, but %s gives %lld", column->array.name,
                 (long long)column->array.rows, reference->name, (long long)reference->rows);
        }
        reference = column->width ? &column->array : reference;
        values += column->first ? 0 : column->array.width;
    }
    *rows = reference ? reference->rows : 0;
    ArrayStream *own = NEW(ArrayStream, 1);
    *own = (ArrayStream){
        .stream = {.get_schema = get_schema, .get_next = get_next, .release = arrow_end_stream},
        .columns = columns,
        .count = count,
        .rows = *rows,
        .batch_rows = divide_up(BATCH_VALUES, MAX(values, 1))};
    return &own->stream;
}
