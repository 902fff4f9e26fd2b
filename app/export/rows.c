#include "app/export/rows.h"

#include "embedding/ops/kernels/index.h"
#include "runtime/base/memory.h"

enum { BLOCK_BYTES = 8 << 20, AHEAD = 16 };

void rows_pass_in_blocks(RowVisitor visitor, const TableRows *rows, size_t row_bytes) {
    int64_t most = BLOCK_BYTES / (int64_t)(row_bytes + sizeof *rows->ids);
    for (int64_t first = 0; first < rows->count; first += most) {
        rows_pass(visitor, &(TableRows){.count = MIN(rows->count - first, most),
                                        .ids = rows->ids + first,
                                        .weights = rows->weights + (size_t)first * row_bytes,
                                        .scales = rows->scales ? rows->scales + first : NULL,
                                        .offsets = rows->scales ? rows->offsets + first : NULL});
    }
}

// A copy of the chosen items of an array, which may be NULL.
static void *choose(const void *items, size_t bytes, int64_t count, const bool *chosen,
                    int64_t chosen_count) {
    char *copy = items ? memory_alloc((size_t)chosen_count, bytes) : NULL, *next = copy;
    for (int64_t i = 0; items && i < count; i++) {
        if (chosen[i]) {
            next = mempcpy(next, (const char *)items + (size_t)i * bytes, bytes);
        }
    }
    return copy;
}

void rows_pass_chosen(RowVisitor visitor, const TableRows *rows, size_t row_bytes,
                      const bool *chosen) {
    AUTO_SCOPE;
    int64_t all = rows->count, count = 0;
    for (int64_t row = 0; row < all; row++) {
        count += chosen[row];
    }
    rows_pass(visitor,
              &(TableRows){.count = count,
                           .ids = choose(rows->ids, sizeof(uint64_t), all, chosen, count),
                           .weights = choose(rows->weights, row_bytes, all, chosen, count),
                           .scales = choose(rows->scales, sizeof(float), all, chosen, count),
                           .offsets = choose(rows->offsets, sizeof(float), all, chosen, count)});
}

IdIndex id_index_make(const TableSpec *table, int64_t count) {
    if (count > STORE_MAX_ROWS) {
        fail(EXIT_ERROR, "the table %s has more than %d rows, which is too many for a delta",
             table->name, STORE_MAX_ROWS);
    }
    int64_t size = store_index_size(count);
    return (IdIndex){.index = {.entries = NEW(Entry, size), .size = (uint32_t)size}};
}

// The number of ids[i], while the entry of a later one is fetched.
static int32_t find(Index index, const uint64_t *ids, int64_t i, int64_t count) {
    Key later = {.id = ids[MIN(i + AHEAD, count - 1)]};
    __builtin_prefetch(&index.entries[key_hash(later, HASH_INDEX, index.size)]);
    return index_find(index, (Key){.id = ids[i]});
}

bool id_index_add(IdIndex *index, const uint64_t *ids, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (find(index->index, ids, i, count) != ROW_NONE) {
            return false;
        }
        index_claim(index->index, (Key){.id = ids[i]}, index->count++);
    }
    return true;
}

void id_index_find(const IdIndex *index, const uint64_t *ids, int64_t count, int32_t *numbers) {
    for (int64_t i = 0; i < count; i++) {
        numbers[i] = find(index->index, ids, i, count);
    }
}
