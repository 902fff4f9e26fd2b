// Arrow's C interface gives no sizes of buffers, so its arrays must be well formed. An input's
// bytes choose the types, encodings, nulls and values of such a frame. It is refused as bad input,
// or gives the same rows as a table and as a request.
#include "data/arrow/request.h"
#include "data/arrow/stream.h"
#include "data/import/input.h"
#include "tests/fuzz/target.h"

enum { COLUMNS = 5, MOST_DEPTH = 3, VIEW_BYTES = 16, MOST_INLINE_BYTES = 12 };

typedef struct FuzzColumn {
    struct ArrowSchema *schema;
    struct ArrowArray *array;
} FuzzColumn;

// Past the input's end, bytes are zero.
static void *take_bytes(Cell *input, size_t count) {
    size_t taken = MIN(count, input->length);
    void *bytes = memcpy(NEW(char, count), input->at, taken);
    *input = (Cell){.at = input->at + taken, .length = input->length - taken};
    return bytes;
}

static int take_below(Cell *input, int64_t limit) {
    return (int)(*(uint8_t *)take_bytes(input, 1) % limit);
}

// `count` + 1 offsets of `size` bytes, which rise by `least` or more. *end gets the last.
static void *take_offsets(Cell *input, int64_t count, size_t size, int least, int choices,
                          int64_t *end) {
    char *offsets = NEW(char, (count + 1) * size);
    *end = 0;
    for (int64_t i = 1; i <= count; i++) {
        *end += least + take_below(input, choices);
        memcpy(offsets + i * size, end, size);
    }
    return offsets;
}

static const char *extension(const char *name, const char *settings) {
    const char *texts[] = {"ARROW:extension:name", name, "ARROW:extension:metadata", settings};
    Text metadata = {0};
    text_add_bytes(&metadata, &(int32_t){2}, sizeof(int32_t));
    for (int i = 0; i < COUNT_OF(texts); i++) {
        text_add_bytes(&metadata, &(int32_t){(int32_t)strlen(texts[i])}, sizeof(int32_t));
        text_add(&metadata, "%s", texts[i]);
    }
    return metadata.chars;
}

static FuzzColumn new_column(const char *format, int64_t length, int buffers) {
    FuzzColumn column = {NEW(struct ArrowSchema, 1), NEW(struct ArrowArray, 1)};
    *column.schema = (struct ArrowSchema){
        .format = format, .name = "", .children = NEW(struct ArrowSchema *, COLUMNS)};
    *column.array = (struct ArrowArray){.length = length,
                                        .n_buffers = buffers,
                                        .buffers = NEW(const void *, buffers),
                                        .children = NEW(struct ArrowArray *, COLUMNS)};
    return column;
}

static FuzzColumn with_child(FuzzColumn parent, FuzzColumn child) {
    parent.schema->children[parent.schema->n_children++] = child.schema;
    parent.array->children[parent.array->n_children++] = child.array;
    return parent;
}

static FuzzColumn fixed_column(Cell *input, const char *format, int size, int64_t length) {
    FuzzColumn column = new_column(format, length, 2);
    column.array->buffers[1] = take_bytes(input, (size_t)(length * size));
    return column;
}

static FuzzColumn take_fixed(Cell *input, int64_t length) {
    static const struct {
        const char *format;
        int size;
    } types[] = {{"C", 1},
                 {"c", 1},
                 {"s", 2},
                 {"S", 2},
                 {"i", 4},
                 {"I", 4},
                 {"l", 8},
                 {"L", 8},
                 {"e", 2},
                 {"f", 4},
                 {"g", 8},
                 {"b", 1},
                 {"n", 0},
                 {"w:3", 3},
                 {"w:0", 0},
                 {"w:16", 16},
                 {"d:9,2,32", 4},
                 {"tdD", 4},
                 {"tdm", 8},
                 {"tts", 4},
                 {"ttn", 8},
                 {"d:18,0,64", 8},
                 {"tss:", 8},
                 {"tsu:UTC", 8},
                 {"tsn:", 8},
                 {"d:38,-76", 16},
                 {"d:76,76,256", 32},
                 {"tDs", 8},
                 {"tDn", 8},
                 {"tin", 16},
                 {"tiM", 4},
                 {"d:76,-76,256", 32},
                 {"_pli128", 16}};
    static const char *const periods[] = {"Y-DEC", "Q-DEC", "M", "W-SUN", "D", "h", "s", "B"};
    int type = take_below(input, COUNT_OF(types)), meaning = take_below(input, 16);
    FuzzColumn column = fixed_column(input, types[type].format, types[type].size, length);
    if (meaning > 0 && meaning <= COUNT_OF(periods)) {
        char *settings = text_format("{\"freq\": \"%s\"}", periods[meaning - 1]);
        column.schema->metadata =
            extension(types[type].size == 16 ? "arrow.uuid" : "pandas.period", settings);
    }
    return column;
}

static FuzzColumn take_texts(Cell *input, int64_t length) {
    static const char *const formats[] = {"u", "z", "vu", "vz", "U", "Z"};
    int format = take_below(input, COUNT_OF(formats));
    bool has_views = formats[format][0] == 'v';
    FuzzColumn column = new_column(formats[format], length, has_views ? 4 : 3);
    const void **buffers = column.array->buffers;
    int64_t bytes;
    const int32_t *offsets = buffers[1] =
        take_offsets(input, length, format < 4 ? 4 : 8, 0, 40, &bytes);
    const char *text = buffers[2] = take_bytes(input, (size_t)bytes);
    if (has_views) {
        int32_t(*views)[4] = memory_alloc((size_t)length, VIEW_BYTES);
        for (int64_t i = 0; i < length; i++) {
            int32_t size = views[i][0] = offsets[i + 1] - offsets[i];
            views[i][3] = size > MOST_INLINE_BYTES ? offsets[i] : 0;
            memcpy(views[i] + 1, text + offsets[i], size > MOST_INLINE_BYTES ? 4 : (size_t)size);
        }
        buffers[1] = views;
        buffers[3] = memory_copy(&bytes, sizeof bytes);
    }
    return column;
}

static FuzzColumn take_intervals(Cell *input, int64_t length) {
    const char *bound = take_below(input, 2) ? "g" : "l";
    FuzzColumn column = new_column("+s", length, 1);
    column.schema->metadata = extension("pandas.interval", "{\"closed\": \"left\"}");
    with_child(column, fixed_column(input, bound, 8, length));
    return with_child(column, fixed_column(input, bound, 8, length));
}

static FuzzColumn take_column(Cell *input, int64_t length, int depth);

// NOLINTBEGIN(misc-no-recursion): `depth` bounds it
static FuzzColumn take_lists(Cell *input, int64_t length, int depth) {
    static const char *const formats[] = {"+l", "+vl", "+L", "+w:2"};
    int format = take_below(input, COUNT_OF(formats));
    FuzzColumn column = new_column(formats[format], length, format == 3 ? 1 : format == 1 ? 3 : 2);
    int64_t items = 2 * length;
    if (format < 3) {
        column.array->buffers[1] = take_offsets(input, length, format < 2 ? 4 : 8, 0, 4, &items);
    }
    if (format == 1) {
        const int32_t *offsets = column.array->buffers[1];
        int32_t *sizes = NEW(int32_t, length);
        for (int64_t i = 0; i < length; i++) {
            sizes[i] = offsets[i + 1] - offsets[i];
        }
        column.array->buffers[2] = sizes;
    }
    return with_child(column, take_column(input, items, depth + 1));
}

static FuzzColumn take_dictionary(Cell *input, int64_t length, int depth) {
    FuzzColumn column = new_column("C", length, 2), values = take_column(input, 2, depth + 1);
    uint8_t *indices = take_bytes(input, (size_t)length);
    for (int64_t i = 0; i < length; i++) {
        indices[i] %= 2;
    }
    column.array->buffers[1] = indices;
    column.schema->dictionary = values.schema;
    column.array->dictionary = values.array;
    return column;
}

static FuzzColumn take_runs(Cell *input, int64_t length, int depth) {
    int64_t end;
    FuzzColumn ends = new_column("i", length, 2);
    ends.array->buffers[1] = take_offsets(input, length, 4, 1, 3, &end);
    ends.array->offset = 1;
    FuzzColumn column = with_child(new_column("+r", length, 0), ends);
    return with_child(column, take_column(input, length, depth + 1));
}

// It may be a slice, and have nulls.
static FuzzColumn take_column(Cell *input, int64_t length, int depth) {
    int kind = take_below(input, depth < MOST_DEPTH ? 6 : 3), offset = take_below(input, 2);
    int64_t whole = offset + length;
    FuzzColumn column = kind == 0   ? take_fixed(input, whole)
                        : kind == 1 ? take_texts(input, whole)
                        : kind == 2 ? take_intervals(input, whole)
                        : kind == 3 ? take_lists(input, whole, depth)
                        : kind == 4 ? take_dictionary(input, whole, depth)
                                    : take_runs(input, whole, depth);
    column.array->offset = offset;
    column.array->length = length;
    if (column.array->n_buffers > 0 && take_below(input, 2)) {
        column.array->buffers[0] = take_bytes(input, (size_t)(whole + 7) / 8);
        column.array->null_count = -1;
    }
    return column;
}
// NOLINTEND(misc-no-recursion)

// A stream of one batch.
typedef struct FuzzFrame {
    struct ArrowArrayStream stream;
    FuzzColumn table;
    bool is_read;
} FuzzFrame;

static Scope *empty_scope(void) {
    Scope *scope = scope_open();
    scope_close(scope);
    return scope;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    FuzzFrame *frame = (FuzzFrame *)stream;
    frame->is_read = false;
    *schema = *frame->table.schema;
    arrow_own_schema(schema, empty_scope());
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    FuzzFrame *frame = (FuzzFrame *)stream;
    *batch = *frame->table.array;
    if (!frame->is_read) {
        arrow_own_batch(batch, empty_scope());
    }
    frame->is_read = true;
    return 0;
}

static void add_request(void *sum, const Request *request) {
    target_hash_rows(sum, request->rows);
}

static void compare_with_request(void *context) {
    ImportSpec spec = *(const ImportSpec *)context;
    spec.label_use = LABEL_IGNORED;
    spec.row_id = (Names){0};
    spec.max_bad_rows = 0;
    RowsHash sum = {.schema = input_schema(input_open(FRAME_PREFIX, &spec, false)), .hash = 1};
    spec.model = sum.schema;
    uint64_t expected = target_load(FRAME_PREFIX, &spec);
    request_read(request_reader_open(&spec), spec.frames->stream, NULL, add_request, &sum);
    REQUIRE(sum.hash == expected);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    static const char *const names[COLUMNS] = {"tags", "user", "x", "item", "y"};
    AUTO_SCOPE;
    Cell input = {.at = (const char *)bytes, .length = count};
    ImportSpec spec = target_spec((size_t)take_below(&input, 256));
    FuzzFrame frame = {
        .stream = {.get_schema = get_schema, .get_next = get_next, .release = arrow_end_stream},
        .table = new_column("+s", 1 + take_below(&input, 4), 1)};
    for (int c = 0; c < COLUMNS; c++) {
        FuzzColumn column = take_column(&input, frame.table.array->length, 0);
        column.schema->name = names[c];
        with_child(frame.table, column);
    }
    spec.frames = (Frame[]){{.name = "", .stream = &frame.stream}, {0}};
    target_load(FRAME_PREFIX, &spec);
    target_accepts(compare_with_request, &spec);
    return 0;
}
