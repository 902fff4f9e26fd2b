#include "app/library/columns.h"

#include "runtime/base/memory.h"
#include "runtime/base/numeric.h"

#define MOST_VALUES ((int64_t)1 << 40) // of a column
enum { NULLABLE = 2 };                 // the flag of a schema

// One array and its type: the batch, a column, or the values of a column of lists.
typedef struct ArrowNode {
    struct ArrowSchema schema, *child_schema;
    struct ArrowArray array, *child_array;
    const void *buffers[3];
} ArrowNode;

typedef struct ColumnStream {
    struct ArrowArrayStream stream;
    ArrowNode *batch;
    bool was_read;
} ColumnStream;

static void release_schema(struct ArrowSchema *schema) {
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array) {
    array->release = NULL;
}

static void release_stream(struct ArrowArrayStream *stream) {
    stream->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    *schema = ((ColumnStream *)stream->private_data)->batch->schema;
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *array) {
    ColumnStream *columns = stream->private_data;
    *array = columns->was_read ? (struct ArrowArray){0} : columns->batch->array;
    columns->was_read = true;
    return 0;
}

static const char *get_last_error(UNUSED struct ArrowArrayStream *stream) {
    return NULL;
}

static int64_t value_count(const DlrmColumn *column, int64_t rows) {
    return column->offsets ? column->offsets[rows] : rows;
}

static void check_column(const DlrmData *data, int index, const char *name) {
    const DlrmColumn *column = &data->columns[index];
    if (!column->name) {
        fail(EXIT_INPUT, "%s: columns[%d] has no name", name, index);
    }
    for (int64_t row = 0; column->offsets && row <= data->rows; row++) {
        int64_t offset = column->offsets[row];
        if ((row ? offset < column->offsets[row - 1] : offset != 0) || offset > MOST_VALUES) {
            fail(EXIT_INPUT, "%s: column '%s': offsets[%lld] is %lld; they must rise from 0", name,
                 column->name, (long long)row, (long long)offset);
        }
    }
    int arrays = (column->texts != NULL) + (column->numbers != NULL) + (column->integers != NULL);
    if (arrays > 1 || (arrays == 0 && value_count(column, data->rows) > 0)) {
        fail(EXIT_INPUT, "%s: column '%s': give exactly one of texts, numbers and integers", name,
             column->name);
    }
}

// The offsets, the bits of the values that are there, and the characters.
static size_t text_bytes_needed(const char *const *texts, int64_t count) {
    size_t bytes = (size_t)(count + 1) * sizeof(int64_t) + (size_t)divide_up(count, 8);
    for (int64_t i = 0; i < count; i++) {
        bytes += texts[i] ? strlen(texts[i]) : 0;
    }
    return (size_t)round_up((int64_t)bytes + 1, sizeof(int64_t));
}

// Returns the end of what it has used of the zeroed `room`.
static int64_t *copy_texts(ArrowNode *node, const char *const *texts, int64_t *room) {
    int64_t count = node->array.length, *offsets = room;
    unsigned char *present = (unsigned char *)(offsets + count + 1);
    char *chars = (char *)present + divide_up(count, 8), *end = chars;
    for (int64_t i = 0; i < count; i++) {
        end = texts[i] ? stpcpy(end, texts[i]) : end;
        offsets[i + 1] = end - chars;
        present[i / 8] |= (texts[i] != NULL) << i % 8;
        node->array.null_count += texts[i] == NULL;
    }
    node->array.n_buffers = 3;
    node->buffers[0] = present;
    node->buffers[1] = offsets;
    node->buffers[2] = chars;
    return room + divide_up(end + 1 - (char *)room, sizeof(int64_t));
}

static void set_node(ArrowNode *node, const char *format, const char *name, int64_t length,
                     const void *values) {
    node->schema = (struct ArrowSchema){
        .format = format, .name = name, .flags = NULLABLE, .release = release_schema};
    node->array = (struct ArrowArray){
        .length = length, .n_buffers = 2, .buffers = node->buffers, .release = release_array};
    node->buffers[1] = values;
}

static void set_children(ArrowNode *node, int count, struct ArrowSchema **schemas,
                         struct ArrowArray **arrays) {
    node->schema.n_children = node->array.n_children = count;
    node->schema.children = schemas;
    node->array.children = arrays;
}

// Returns the node for the values.
static ArrowNode *set_list(ArrowNode *list, const DlrmColumn *column, int64_t rows) {
    ArrowNode *values = list + 1;
    set_node(list, "+L", column->name, rows, column->offsets);
    list->child_schema = &values->schema;
    list->child_array = &values->array;
    set_children(list, 1, &list->child_schema, &list->child_array);
    return values;
}

// A request of one row has dozens of columns, so their texts share one allocation.
static ArrowNode *make_batch(const DlrmData *data) {
    size_t bytes = 0, nodes = 1;
    for (const DlrmColumn *c = data->columns; c < data->columns + data->column_count; c++) {
        bytes +=
            c->numbers || c->integers ? 0 : text_bytes_needed(c->texts, value_count(c, data->rows));
        nodes += c->offsets ? 2 : 1;
    }
    int64_t *room = memory_alloc(bytes, 1);
    ArrowNode *batch = NEW(ArrowNode, nodes), *node = batch;
    set_node(batch, "+s", "", data->rows, NULL);
    batch->array.n_buffers = 1;
    set_children(batch, data->column_count, NEW(struct ArrowSchema *, data->column_count),
                 NEW(struct ArrowArray *, data->column_count));
    for (int i = 0; i < data->column_count; i++) {
        const DlrmColumn *column = &data->columns[i];
        node++;
        batch->schema.children[i] = &node->schema;
        batch->array.children[i] = &node->array;
        node = column->offsets ? set_list(node, column, data->rows) : node;
        int64_t count = value_count(column, data->rows);
        if (column->numbers) {
            set_node(node, "g", column->name, count, column->numbers);
        } else if (column->integers) {
            set_node(node, "l", column->name, count, column->integers);
        } else {
            set_node(node, "U", column->name, count, NULL);
            room = copy_texts(node, column->texts, room);
        }
    }
    return batch;
}

struct ArrowArrayStream *columns_stream(const DlrmData *data, const char *name) {
    if (data->column_count < 0 || data->rows < 0 || data->rows > MOST_VALUES) {
        fail(EXIT_INPUT, "%s: there cannot be %d columns of %lld rows", name, data->column_count,
             (long long)data->rows);
    }
    for (int i = 0; i < data->column_count; i++) {
        check_column(data, i, name);
    }
    ColumnStream *columns = NEW(ColumnStream, 1);
    columns->batch = make_batch(data);
    columns->stream = (struct ArrowArrayStream){.get_schema = get_schema,
                                                .get_next = get_next,
                                                .get_last_error = get_last_error,
                                                .release = release_stream,
                                                .private_data = columns};
    return &columns->stream;
}
