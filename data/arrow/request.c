#include "data/arrow/request.h"

#include "data/arrow/batch_rows.h"

static const char FRAME[] = "the frame", CONTEXT[] = "the context";

// All that follows from the columns of a frame and its context. It has a scope of its own.
typedef struct Binding {
    Text signature; // of their names and types; empty until the rest is complete
    Table table;
    TableParser parser;
    ArrowColumns frame, context;
    bool *shared;
    ParsedPiece rows, context_row;
} Binding;

struct RequestReader {
    ImportSpec spec;
    Text signature;   // of the latest call
    Binding *binding; // or NULL
};

RequestReader *request_reader_open(const ImportSpec *spec) {
    REQUIRE(spec->model);
    RequestReader *reader = NEW(RequestReader, 1);
    reader->spec = *spec;
    reader->spec.label_use = LABEL_IGNORED;
    reader->spec.row_id = (Names){0};
    reader->spec.max_bad_rows = 0;
    return reader;
}

static void sign_text(Text *signature, const char *text) {
    text_add_bytes(signature, text ? text : "", text ? strlen(text) + 1 : 1);
}

// Metadata, which extension types have, counts by what it makes of the type.
// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static void sign(Text *signature, const struct ArrowSchema *schema, int depth) {
    enum { MOST_DEPTH = 10 };
    sign_text(signature, schema->name);
    sign_text(signature, schema->format);
    if (schema->metadata && depth > 0) {
        AUTO_SCOPE;
        ArrowType type = arrow_type(schema);
        int64_t facts[] = {type.kind, type.seconds, type.marks[0] << 8 | type.marks[1]};
        text_add_bytes(signature, facts, sizeof facts);
    }
    for (int64_t c = 0; depth < MOST_DEPTH && c <= schema->n_children; c++) {
        const struct ArrowSchema *inner =
            c < schema->n_children ? schema->children[c] : schema->dictionary;
        if (inner) {
            sign(signature, inner, depth + 1);
        } else {
            text_add_bytes(signature, "\n", 1);
        }
    }
}

static bool *mark_shared(const Binding *binding) {
    const Roles *roles = &binding->parser.roles;
    int dense = roles->schema.dense.count, sparse = roles->schema.sparse.count;
    bool *shared = NEW(bool, dense + sparse + roles->schema.bags.count);
    for (const ColumnUse *use = roles->uses; use < roles->uses + roles->use_count; use++) {
        int first = use->index + (use->role == ROLE_DENSE    ? 0
                                  : use->role == ROLE_SPARSE ? dense
                                                             : dense + sparse);
        memset(shared + first, use->column >= binding->context.first, (size_t)MAX(use->length, 1));
    }
    return shared;
}

static void refuse_column_of_both(const Binding *binding) {
    const Names *names = &binding->table.heading.names;
    Names own = {.items = names->items, .count = binding->frame.count};
    for (int c = own.count; c < names->count; c++) {
        if (schema_find(&own, names->items[c]) >= 0) {
            fail(EXIT_INPUT, "%s and %s both have the column '%s'", FRAME, CONTEXT,
                 names->items[c]);
        }
    }
}

static void bind(RequestReader *reader, const struct ArrowSchema *frame,
                 const struct ArrowSchema *context) {
    scope_free(reader->binding ? scope_of(reader->binding) : NULL);
    reader->binding = NULL;
    Scope *scope = scope_open();
    Binding *binding = reader->binding = NEW(Binding, 1);
    Table *table = &binding->table;
    *table = (Table){.name = text_copy(FRAME), .has_header = true, .first_line = 1};
    binding->frame = arrow_columns(frame, &table->heading.names);
    batch_describe_columns(&binding->frame, table);
    if (context) {
        binding->context = arrow_columns(context, &table->heading.names);
        batch_describe_columns(&binding->context, table);
        refuse_column_of_both(binding);
    }
    heading_recognise(&table->heading);
    criteo_layout_by_model(&table->heading, reader->spec.model);
    parser_open(&binding->parser, table, &reader->spec);
    batch_check_uses(&binding->parser, &binding->frame, FRAME);
    batch_check_uses(&binding->parser, &binding->context, CONTEXT);
    binding->shared = context ? mark_shared(binding) : NULL;
    text_add_bytes(&binding->signature, reader->signature.chars, reader->signature.length);
    scope_close(scope);
}

static Binding *find_binding(RequestReader *reader, struct ArrowArrayStream *frame,
                             struct ArrowArrayStream *context) {
    struct ArrowSchema schemas[2] = {0};
    Text *signature = &reader->signature;
    Scope *outer = scope_enter(scope_of(reader));
    signature->length = 0;
    for (int i = 0; i < 2; i++) {
        if (i == 0 || context) {
            arrow_read_schema(i ? context : frame, i ? CONTEXT : FRAME, &schemas[i]);
        }
        fail_push(arrow_release_schema, &schemas[i]);
        if (schemas[i].release) {
            sign(signature, &schemas[i], 0);
        }
    }
    if (!reader->binding || reader->binding->signature.length != signature->length ||
        memcmp(reader->binding->signature.chars, signature->chars, signature->length) != 0) {
        bind(reader, &schemas[0], context ? &schemas[1] : NULL);
    }
    fail_pop();
    fail_pop();
    scope_enter(outer);
    return reader->binding;
}

// `before` is the number of the table's rows that precede the slice.
static void parse(Binding *binding, bool of_context, BatchSlice slice, int64_t before) {
    ParsedPiece *parsed = of_context ? &binding->context_row : &binding->rows;
    Scope *outer = scope_enter(scope_of(binding));
    batch_parse(&binding->parser, of_context ? &binding->context : &binding->frame, slice, parsed);
    scope_enter(outer);
    if (parsed->bad_rows > 0) {
        fail(EXIT_INPUT, "%s: row %lld: %s", of_context ? CONTEXT : FRAME,
             (long long)(before + parsed->bad_lines[0]), parsed->faults.items[0]);
    }
}

static void read_context(Binding *binding, struct ArrowArrayStream *context) {
    int64_t rows = 0;
    for (struct ArrowArray batch;
         rows < 2 && arrow_read_batch(context, CONTEXT, binding->context.count, &batch);) {
        fail_push(arrow_release_batch, &batch);
        rows += batch.length;
        if (batch.length == 1) {
            parse(binding, true, (BatchSlice){.batch = &batch, .count = 1}, 0);
        }
        fail_pop();
    }
    if (rows != 1) {
        fail(EXIT_INPUT, "%s must be one row, and has %s", CONTEXT, rows ? "more" : "none");
    }
}

void request_read(RequestReader *reader, struct ArrowArrayStream *frame,
                  struct ArrowArrayStream *context,
                  void (*visit)(void *argument, const Request *request), void *argument) {
    Binding *binding = find_binding(reader, frame, context);
    if (context) {
        read_context(binding, context);
    }
    Request request = {.rows = &binding->rows.rows,
                       .context = context ? &binding->context_row.rows : NULL,
                       .shared = binding->shared};
    int64_t done = 0;
    for (struct ArrowArray batch; arrow_read_batch(frame, FRAME, binding->frame.count, &batch);) {
        fail_push(arrow_release_batch, &batch);
        for (int64_t first = 0; first < batch.length; first += SLICE_ROWS) {
            BatchSlice slice = {
                .batch = &batch, .first = first, .count = MIN(batch.length - first, SLICE_ROWS)};
            parse(binding, false, slice, done);
            visit(argument, &request);
            done += slice.count;
        }
        fail_pop();
    }
}

// A parser for a model that has this column alone, as a sparse one.
static void open_id_parser(Binding *binding, const ImportSpec *of_model, const char *column) {
    const Schema *model = of_model->model;
    int sparse = schema_find(&model->sparse, column), bag = schema_find(&model->bags, column);
    if (sparse < 0 && bag < 0) {
        fail(EXIT_INPUT, "the model has no sparse or bag column '%s'", column);
    }
    Schema *one = NEW(Schema, 1);
    *one = (Schema){.id_rules = model->id_rules, .named = true};
    names_add(&one->sparse, column);
    schema_set_id_format(one, model->id_formats[sparse >= 0 ? sparse : model->sparse.count + bag]);
    ImportSpec *spec = memory_copy(of_model, sizeof *spec);
    spec->model = one;
    binding->table = (Table){.name = text_copy("the ids"), .heading.names = one->sparse};
    parser_open(&binding->parser, &binding->table, spec);
}

uint64_t *request_read_ids(RequestReader *reader, struct ArrowArrayStream *frame,
                           const char *column, int64_t *count) {
    uint64_t *ids = NEW(uint64_t, 1);
    AUTO_SCOPE;
    Binding *binding = NEW(Binding, 1);
    open_id_parser(binding, &reader->spec, column);
    struct ArrowSchema schema;
    arrow_read_schema(frame, FRAME, &schema);
    fail_push(arrow_release_schema, &schema);
    binding->frame = arrow_columns(&schema, &(Names){0});
    fail_pop();
    if (binding->frame.count && arrow_plain_type(binding->frame.types)->kind == ARROW_LIST) {
        fail(EXIT_INPUT, "the ids of '%s' must be single values, and not lists", column);
    }
    batch_check_uses(&binding->parser, &binding->frame, binding->table.name);
    *count = 0;
    for (struct ArrowArray batch; arrow_read_batch(frame, FRAME, binding->frame.count, &batch);) {
        fail_push(arrow_release_batch, &batch);
        parse(binding, false, (BatchSlice){.batch = &batch, .count = batch.length}, *count);
        ids = memory_resize(ids, (size_t)(*count + batch.length + 1), sizeof *ids);
        memcpy(ids + *count, binding->rows.rows.sparse, (size_t)batch.length * sizeof *ids);
        *count += batch.length;
        fail_pop();
    }
    return ids;
}
