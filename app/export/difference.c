// Rows are compared by a hash of 128 bits, so each model is read once from start to end, in
// whatever order it has its rows.
#include "app/export/difference.h"

#include <xxhash.h>

typedef struct TableComparison {
    const ModelSource *base;
    const TableSpec *table;
    IdIndex ids;           // the base's
    XXH128_hash_t *hashes; // of its rows
    int64_t compared;      // rows of the later model
    TableDifference found;
} TableComparison;

static XXH128_hash_t hash_row(const TableComparison *comparison, const TableRows *rows,
                              int64_t row) {
    size_t bytes = row_size(comparison->table, comparison->base->row_type);
    XXH128_hash_t hash = XXH3_128bits(rows->weights + (size_t)row * bytes, bytes);
    if (rows->scales) {
        hash.low64 ^=
            (uint64_t)float_bits(rows->scales[row]) << 32 | float_bits(rows->offsets[row]);
    }
    return hash;
}

static void set_mark(RowMarks *marks, int64_t row, bool marked) {
    if (row_is_marked(marks, row) != marked) {
        marks->bits[row / 8] ^= (uint8_t)(1 << row % 8);
        marks->count += marked ? 1 : -1;
    }
}

static void note_base(void *context, const TableRows *rows) {
    TableComparison *comparison = context;
    int64_t first = comparison->ids.count;
    if (!id_index_add(&comparison->ids, rows->ids, rows->count)) {
        fail_damaged_export(comparison->base->name, "the table %s has two rows for one id",
                            comparison->table->name);
    }
    for (int64_t row = 0; row < rows->count; row++) {
        comparison->hashes[first + row] = hash_row(comparison, rows, row);
        set_mark(&comparison->found.evicted, first + row, true);
    }
}

static void compare(void *context, const TableRows *rows) {
    TableComparison *comparison = context;
    AUTO_FREE int32_t *in_base = NEW(int32_t, rows->count);
    id_index_find(&comparison->ids, rows->ids, rows->count, in_base);
    for (int64_t row = 0; row < rows->count; row++) {
        bool is_new = in_base[row] < 0;
        if (!is_new) {
            set_mark(&comparison->found.evicted, in_base[row], false);
        }
        set_mark(&comparison->found.changed, comparison->compared++,
                 is_new || !XXH128_isEqual(comparison->hashes[in_base[row]],
                                           hash_row(comparison, rows, row)));
    }
}

TableDifference difference_of(const ModelSource *base, const ModelSource *later,
                              const TableSpec *table) {
    int64_t base_rows = source_count_rows(base, table);
    TableDifference none = {.changed.bits = NEW(uint8_t, source_count_rows(later, table) / 8 + 1),
                            .evicted.bits = NEW(uint8_t, base_rows / 8 + 1)};
    AUTO_SCOPE;
    TableComparison comparison = {.base = base,
                                  .table = table,
                                  .ids = id_index_make(table, base_rows),
                                  .hashes = NEW(XXH128_hash_t, base_rows),
                                  .found = none};
    source_visit(base, table, (RowVisitor){note_base, &comparison});
    source_visit(later, table, (RowVisitor){compare, &comparison});
    return comparison.found;
}
