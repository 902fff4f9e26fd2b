#include "data/arrow/stream.h"

#include "data/table/table.h"
#include "runtime/base/heartbeat.h"

static void check(struct ArrowArrayStream *stream, int code, const char *name) {
    if (code != 0) {
        const char *cause = stream->get_last_error(stream);
        cause = cause ? cause : strerror(code);
        fail(EXIT_INPUT, "%s: cannot read it: %.*s", name, (int)strcspn(cause, "\n"), cause);
    }
}

void arrow_read_schema(struct ArrowArrayStream *stream, const char *name,
                       struct ArrowSchema *schema) {
    if (!stream || !stream->release) {
        fail(EXIT_INPUT, "%s: its stream has been used up", name);
    }
    check(stream, stream->get_schema(stream, schema), name);
    const char *fault = !text_equals(schema->format, "+s") ? "this is one column, and not a table"
                        : schema->n_children == 0          ? "there are no columns"
                        : schema->n_children >= MOST_CELLS
                            ? "there are more columns than the limit of 65,535"
                            : NULL;
    if (fault) {
        arrow_release_schema(schema);
        fail(EXIT_INPUT, "%s: %s", name, fault);
    }
}

bool arrow_read_batch(struct ArrowArrayStream *stream, const char *name, int columns,
                      struct ArrowArray *batch) {
    heartbeat_tick();
    *batch = (struct ArrowArray){0};
    check(stream, stream->get_next(stream, batch), name);
    bool fits = !batch->release || batch->n_children == columns;
    for (int c = 0; fits && batch->release && c < columns; c++) {
        fits = batch->children[c]->length >= batch->offset + batch->length;
    }
    if (!fits) {
        arrow_release_batch(batch);
        fail(EXIT_INPUT, "%s: a batch does not have the columns of the schema", name);
    }
    return batch->release;
}

void arrow_release_schema(void *schema) {
    struct ArrowSchema *own = schema;
    if (own->release) {
        own->release(own);
    }
}

void arrow_release_batch(void *batch) {
    struct ArrowArray *own = batch;
    if (own->release) {
        own->release(own);
    }
}

ArrowColumns arrow_columns(const struct ArrowSchema *schema, Names *names) {
    ArrowColumns columns = {.types = NEW(ArrowType, schema->n_children),
                            .first = names->count,
                            .count = (int)schema->n_children};
    for (int c = 0; c < columns.count; c++) {
        const char *name = schema->children[c]->name;
        columns.types[c] = arrow_type(schema->children[c]);
        *APPEND(names->items, names->count) = cell_copy(cell_trim(cell_of(name ? name : "")));
    }
    return columns;
}

static void free_schema(struct ArrowSchema *schema) {
    schema->release = NULL;
    scope_free(schema->private_data);
}

static void free_batch(struct ArrowArray *batch) {
    batch->release = NULL;
    scope_free(batch->private_data);
}

void arrow_own_schema(struct ArrowSchema *schema, Scope *scope) {
    schema->release = free_schema;
    schema->private_data = scope;
}

void arrow_own_batch(struct ArrowArray *batch, Scope *scope) {
    batch->release = free_batch;
    batch->private_data = scope;
}

void arrow_end_stream(struct ArrowArrayStream *stream) {
    stream->release = NULL;
}
