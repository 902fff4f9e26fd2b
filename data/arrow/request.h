// Frames that are scored at once, without a file. A failure leaves the reader as it was.
#pragma once

#include "data/arrow/abi.h"
#include "data/rows/rows.h"
#include "data/spec/spec.h"

typedef struct RequestReader RequestReader;

// A run of rows in the model's columns.
typedef struct Request {
    const Rows *rows;
    // The columns that are `shared` have their values in the one row of `context`, and are missing
    // in `rows`. Both are NULL where none is.
    const Rows *context;
    const bool *shared; // [dense + sparse + bags]
} Request;

// The spec has a model, and what it points to must outlive the reader, which lasts as long as the
// current scope.
RequestReader *request_reader_open(const ImportSpec *spec);

// `context` is NULL, or a frame of one row with the columns that all rows share. Neither stream is
// released. It allocates only for other columns or more ids than it has had.
void request_read(RequestReader *reader, struct ArrowArrayStream *frame,
                  struct ArrowArrayStream *context,
                  void (*visit)(void *argument, const Request *request), void *argument);

// The ids of a frame's first column, as the model's sparse or bag column `column` has them. To be
// freed.
uint64_t *request_read_ids(RequestReader *reader, struct ArrowArrayStream *frame,
                           const char *column, int64_t *count);
