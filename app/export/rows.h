// Blocks of a table's rows, on their way from a source to a file.
#pragma once

#include "embedding/store/mapped.h"

typedef struct RowVisitor {
    void (*visit)(void *context, const TableRows *rows);
    void *context;
} RowVisitor;

static inline void rows_pass(RowVisitor visitor, const TableRows *rows) {
    visitor.visit(visitor.context, rows);
}

// The bytes of a row's weights.
static inline size_t row_size(const TableSpec *table, Type type) {
    return (size_t)table->row.width * type_size(type);
}

void rows_pass_in_blocks(RowVisitor visitor, const TableRows *rows, size_t row_bytes);

// Passes on those of a block's rows for which chosen[row] is set.
void rows_pass_chosen(RowVisitor visitor, const TableRows *rows, size_t row_bytes,
                      const bool *chosen);

// Numbers ids from 0 in the order in which they are added.
typedef struct IdIndex {
    Index index;
    int32_t count;
} IdIndex;

// With room for `count` ids of the table. It belongs to the current scope.
IdIndex id_index_make(const TableSpec *table, int64_t count);
bool id_index_add(IdIndex *index, const uint64_t *ids, int64_t count); // false if one is there
// Sets numbers[i] to that of ids[i], or to a negative one.
void id_index_find(const IdIndex *index, const uint64_t *ids, int64_t count, int32_t *numbers);
