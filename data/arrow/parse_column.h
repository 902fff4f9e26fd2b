// The quick way through a batch: a dense or sparse column at a time.
#pragma once

#include "data/arrow/stream.h"
#include "data/table/parser.h"

typedef struct BatchSlice {
    const struct ArrowArray *batch;
    int64_t first, count;
} BatchSlice;

static inline bool arrow_has_column(const ArrowColumns *columns, int column) {
    return column >= columns->first && column < columns->first + columns->count;
}

// Returns false if the use must be read by rows: it is of another kind, or a value has a fault.
bool arrow_parse_column(const TableParser *parser, const ColumnUse *use,
                        const ArrowColumns *columns, BatchSlice slice, Rows *rows);
