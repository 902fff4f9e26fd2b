#include "data/arrays/array_source.h"

// One read's state. `values` holds the rows of the array that was used last.
typedef struct ArrayRead {
    ArraySource *source;
    int64_t first, count;
    int array;
    char *values;
} ArrayRead;

// A field's ids in all rows of a read: those of row r start at offsets[r] - offsets[0].
typedef struct BagLists {
    uint64_t *offsets, *ids;
} BagLists;

static ValueBlock field_block(ArrayRead *reading, const ArrayField *field, int64_t to_stride) {
    const Array *array = &reading->source->arrays[field->array];
    if (reading->array != field->array) {
        memory_free(reading->values);
        reading->values = memory_resize(NULL, (size_t)reading->count, array_row_bytes(array));
        reading->array = field->array;
        array_read(array, reading->first, reading->count, reading->values);
    }
    return (ValueBlock){.from = reading->values + field->column * type_size(array->type),
                        .type = field->type,
                        .rows = reading->count,
                        .columns = field->count,
                        .from_stride = array->width,
                        .to_stride = to_stride,
                        .float_bits = array->float_bits};
}

static void read_floats(ArrayRead *reading, const ArrayField *field, float *to, int stride) {
    const Array *array = &reading->source->arrays[field->array];
    if (field->type == TYPE_F32 && array->width == stride && field->count == stride) {
        array_read(array, reading->first, reading->count, to);
    } else {
        values_to_floats(field_block(reading, field, stride), to);
    }
}

static void read_ids(ArrayRead *reading, const ArrayField *field, uint64_t *to, int stride,
                     IdFormat format) {
    double value;
    int64_t bad =
        values_to_ids(field_block(reading, field, stride), to, id_format_missing(format), &value);
    if (bad >= 0) {
        fail(EXIT_INPUT, "%s: row %lld: %.17g %s", reading->source->arrays[field->array].name,
             (long long)(reading->first + bad + 1), value,
             value == floor(value) && isfinite(value)
                 ? ROUNDED_ID_FAULT
                 : "is not a whole number of 64 bits, as an id must be");
    }
}

// Part of an array of one column, in new memory.
static uint64_t *read_vector(ArraySource *source, int array, int64_t first, int64_t count) {
    ArrayRead reading = {.source = source, .first = first, .count = count, .array = -1};
    ArrayField field = {.array = array, .count = 1, .type = source->arrays[array].type};
    uint64_t *values = memory_resize(NULL, (size_t)count, sizeof(uint64_t));
    read_ids(&reading, &field, values, 1, ID_AUTO);
    memory_free(reading.values);
    return values;
}

static uint64_t *read_offsets(const ArrayRead *reading, const ArrayField *field) {
    ArraySource *source = reading->source;
    uint64_t *offsets = read_vector(source, field->offsets, reading->first, reading->count + 1);
    uint64_t total = (uint64_t)source->arrays[field->array].rows;
    for (int64_t i = 0; i < reading->count; i++) {
        if (offsets[i] > offsets[i + 1] || offsets[i + 1] > total) {
            fail(EXIT_INPUT,
                 "%s: row %lld runs from %lld to %lld, but offsets must rise from 0 to %lld",
                 source->arrays[field->offsets].name, (long long)(reading->first + i + 1),
                 (long long)offsets[i], (long long)offsets[i + 1], (long long)total);
        }
    }
    return offsets;
}

static BagLists read_lists(ArrayRead *reading, const ArrayField *field) {
    int64_t count = reading->count;
    BagLists lists;
    if (field->offsets >= 0) {
        lists.offsets = read_offsets(reading, field);
        lists.ids = read_vector(reading->source, field->array, (int64_t)lists.offsets[0],
                                (int64_t)(lists.offsets[count] - lists.offsets[0]));
        return lists;
    }
    lists.offsets = NEW(uint64_t, count + 1);
    for (int64_t i = 0; i <= count; i++) {
        lists.offsets[i] = (uint64_t)(i * field->count);
    }
    lists.ids = memory_resize(NULL, (size_t)(count * field->count), sizeof(uint64_t));
    read_ids(reading, field, lists.ids, field->count, ID_AUTO);
    return lists;
}

// Interleaves the columns' lists, row by row, and frees them.
static void join_bags(const Schema *schema, BagLists *bags, Rows *rows) {
    int64_t total = 0, at = 0;
    for (int b = 0; b < schema->bags.count; b++) {
        total += (int64_t)(bags[b].offsets[rows->count] - bags[b].offsets[0]);
    }
    rows_reserve(rows, schema, rows->count, total);
    for (int64_t row = 0; row < rows->count; row++) {
        for (int b = 0; b < schema->bags.count; b++) {
            const uint64_t *offsets = bags[b].offsets;
            for (uint64_t i = offsets[row]; i < offsets[row + 1]; i++) {
                rows->bag_ids[at++] = bags[b].ids[i - offsets[0]];
            }
            rows->bag_offsets[row * schema->bags.count + b + 1] = (int32_t)at;
        }
    }
    for (int b = 0; b < schema->bags.count; b++) {
        memory_free(bags[b].offsets);
        memory_free(bags[b].ids);
    }
}

static void read_row_ids(ArrayRead *reading, const ArrayField *field, Rows *rows) {
    if (field->offsets < 0) {
        AUTO_FREE uint64_t *numbers = NEW(uint64_t, reading->count);
        read_ids(reading, field, numbers, 1, ID_AUTO);
        for (int64_t row = 0; row < reading->count; row++) {
            char text[24];
            int length = field->type == TYPE_U64
                             ? snprintf(text, sizeof text, "%llu", (unsigned long long)numbers[row])
                             : snprintf(text, sizeof text, "%lld", (long long)numbers[row]);
            rows_set_row_id(rows, row, text, (size_t)length);
        }
        return;
    }
    const Array *array = &reading->source->arrays[field->array];
    uint64_t *offsets = read_offsets(reading, field), bytes = offsets[reading->count] - offsets[0];
    AUTO_FREE char *text = memory_alloc(bytes, type_size(array->type));
    array_read(array, (int64_t)offsets[0], (int64_t)bytes, text);
    for (int64_t row = 0; row < reading->count; row++) {
        rows_set_row_id(rows, row, text + (offsets[row] - offsets[0]),
                        offsets[row + 1] - offsets[row]);
    }
    memory_free(offsets);
}

static void read_label_field(ArrayRead *reading, const ArrayField *field, float *labels) {
    read_floats(reading, field, labels + field->index, reading->source->base.schema.label_count);
}

static void require_unchanged(ArraySource *source) {
    for (int i = 0; i < source->file_count; i++) {
        watch_check(source->files[i], source->checksums >= 0);
    }
}

static void verify(const ArrayRead *reading, const Rows *rows) {
    const ArraySource *source = reading->source;
    AUTO_FREE uint32_t *stored = memory_resize(NULL, (size_t)rows->count * 2, sizeof(uint32_t));
    uint32_t *actual = stored + rows->count;
    array_read(&source->arrays[source->checksums], reading->first, rows->count, stored);
    rows_checksums(rows, &source->base.schema, actual);
    for (int64_t i = 0; i < rows->count; i++) {
        if (stored[i] != actual[i]) {
            fail(EXIT_INPUT,
                 "%s: row %lld does not match its checksum, so the file is damaged. If you changed "
                 "its labels or values on purpose, drop the checksums: del h5py.File(PATH, "
                 "'r+')['checksum']",
                 source->base.name, (long long)(reading->first + i + 1));
        }
    }
}

// The file is checked before the read too, so that a rewritten one is not reported as damaged.
static void read_rows(Source *base, int64_t first, int64_t count, Rows *rows) {
    ArraySource *source = (ArraySource *)base;
    const Schema *schema = &base->schema;
    ArrayRead reading = {.source = source, .first = first, .count = count, .array = -1};
    require_unchanged(source);
    AUTO_FREE BagLists *bags = NEW(BagLists, schema->bags.count);
    rows_restart(rows, schema, count);
    rows->count = count;
    for (const ArrayField *field = source->fields; field < source->fields + source->field_count;
         field++) {
        switch (field->role) {
        case ROLE_LABEL:
            read_label_field(&reading, field, rows->labels);
            break;
        case ROLE_WEIGHT:
            read_floats(&reading, field, rows->weight, 1);
            break;
        case ROLE_GROUP:
            read_ids(&reading, field, rows->group, 1, ID_AUTO);
            break;
        case ROLE_ROW_ID:
            read_row_ids(&reading, field, rows);
            break;
        case ROLE_DENSE:
            read_floats(&reading, field, rows->dense + field->index, schema->dense.count);
            break;
        case ROLE_SPARSE:
            read_ids(&reading, field, rows->sparse + field->index, schema->sparse.count,
                     schema->id_formats[field->index]);
            break;
        default:
            bags[field->index] = read_lists(&reading, field);
        }
    }
    if (schema->bags.count > 0) {
        join_bags(schema, bags, rows);
    }
    require_unchanged(source);
    if (source->checksums >= 0) {
        verify(&reading, rows);
    }
    memory_free(reading.values);
}

static void read_labels(Source *base, int64_t first, int64_t count, float *labels) {
    ArraySource *source = (ArraySource *)base;
    ArrayRead reading = {.source = source, .first = first, .count = count, .array = -1};
    require_unchanged(source);
    for (int f = 0; f < source->field_count; f++) {
        if (source->fields[f].role == ROLE_LABEL) {
            read_label_field(&reading, &source->fields[f], labels);
        }
    }
    memory_free(reading.values);
}

ArraySource *array_source_new(const char *name) {
    Scope *scope = scope_open();
    ArraySource *source = NEW(ArraySource, 1);
    source->base = (Source){
        .scope = scope, .name = text_copy(name), .read = read_rows, .read_labels = read_labels};
    source->checksums = -1;
    return source;
}

int array_source_watch(ArraySource *source, int descriptor, const char *name) {
    REQUIRE(source->file_count < COUNT_OF(source->files));
    source->files[source->file_count++] = watch_open(descriptor, name);
    return descriptor;
}

int array_source_add(ArraySource *source, Array array) {
    *APPEND(source->arrays, source->array_count) = array;
    return source->array_count - 1;
}

ArrayField *array_source_field(ArraySource *source, Role role, int index, int array) {
    ArrayField *field = APPEND(source->fields, source->field_count);
    *field = (ArrayField){.role = role,
                          .index = index,
                          .array = array,
                          .count = source->arrays[array].width,
                          .type = source->arrays[array].type,
                          .offsets = -1};
    return field;
}

static void check_offsets(ArraySource *source, const ArrayField *field) {
    const Array *offsets = &source->arrays[field->offsets], *values = &source->arrays[field->array];
    if (offsets->rows == 0 || offsets->width != 1 || values->width != 1) {
        fail(EXIT_INPUT, "%s must be a vector of N + 1 offsets into a vector", offsets->name);
    }
    uint64_t *start = read_vector(source, field->offsets, 0, 1);
    uint64_t *end = read_vector(source, field->offsets, offsets->rows - 1, 1);
    if (*start != 0 || *end != (uint64_t)values->rows) {
        fail(EXIT_INPUT,
             "%s runs from %lld to %lld, but must run from 0 to %lld, the number of ids",
             offsets->name, (long long)*start, (long long)*end, (long long)values->rows);
    }
}

Source *array_source_finish(ArraySource *source) {
    Source *base = &source->base;
    const char *reference = NULL;
    for (const ArrayField *field = source->fields; field < source->fields + source->field_count;
         field++) {
        bool ragged = field->offsets >= 0;
        const Array *array = &source->arrays[ragged ? field->offsets : field->array];
        int64_t rows = array->rows - ragged;
        if (reference && rows != base->rows) {
            fail(EXIT_INPUT, "%s gives %lld rows, but %s gives %lld", array->name, (long long)rows,
                 reference, (long long)base->rows);
        }
        if (field->role < ROLE_DENSE && field->count != 1) {
            fail(EXIT_INPUT, "%s has %d columns, but must have one", array->name, field->count);
        }
        if (ragged) {
            check_offsets(source, field);
        }
        if (field->role == ROLE_BAG) {
            base->bag_ids += source->arrays[field->array].rows * field->count;
        }
        base->rows = rows;
        reference = array->name;
    }
    for (const Array *array = source->arrays; array < source->arrays + source->array_count;
         array++) {
        base->sequential |= !array->offsets && array->rows > 0;
    }
    scope_close(base->scope);
    return base;
}
