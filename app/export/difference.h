// Which rows of a table differ between a base and a later model.
#pragma once

#include "app/export/source.h"

// A bit for each row of a table, in the order of a source's visit.
typedef struct RowMarks {
    uint8_t *bits;
    int64_t count; // of those that are set
} RowMarks;

static inline bool row_is_marked(const RowMarks *marks, int64_t row) {
    return marks->bits[row / 8] >> row % 8 & 1;
}

typedef struct TableDifference {
    RowMarks changed; // the later model's rows that are new, or have other bytes
    RowMarks evicted; // the base's rows that it lacks
} TableDifference;

// Both have the same row type. The result belongs to the current scope.
TableDifference difference_of(const ModelSource *base, const ModelSource *later,
                              const TableSpec *table);
