// Reads Arrow's C streams. What goes wrong is bad input, of the table `name`.
#pragma once

#include "data/arrow/types.h"
#include "runtime/base/names.h"

// The caller releases what these give. The second returns false at the end.
void arrow_read_schema(struct ArrowArrayStream *stream, const char *name,
                       struct ArrowSchema *schema);
bool arrow_read_batch(struct ArrowArrayStream *stream, const char *name, int columns,
                      struct ArrowArray *batch);

// For fail_push. They pass over what is released already.
void arrow_release_schema(void *schema);
void arrow_release_batch(void *batch);

// Those of a table's columns that a stream has: `count`, from `first` on.
typedef struct ArrowColumns {
    ArrowType *types;
    int first, count;
} ArrowColumns;

// Adds their names to the table's. The current scope owns the result.
ArrowColumns arrow_columns(const struct ArrowSchema *schema, Names *names);

// For this program's own streams: a schema or a batch that is all in one scope, which its release
// frees.
void arrow_own_schema(struct ArrowSchema *schema, Scope *scope);
void arrow_own_batch(struct ArrowArray *batch, Scope *scope);
void arrow_end_stream(struct ArrowArrayStream *stream); // the release of one that its scope frees
