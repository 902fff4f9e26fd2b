// A base and its delta as one source.
#include "app/export/source.h"

typedef struct SumParts {
    const ModelSource *base;
    const Delta *delta;
    ModelSource later; // the delta's dense weights, rare rows and texts
} SumParts;

static void load_network(const ModelSource *source, Model *model) {
    const SumParts *parts = source->own;
    parts->base->load_network(parts->base, model);
    parts->later.load_network(&parts->later, model);
}

static void read_rare(const ModelSource *source, const TableSpec *table, void *values) {
    const SumParts *parts = source->own;
    parts->later.read_rare(&parts->later, table, values);
}

typedef struct RowFilter {
    IdIndex outdated;
    size_t row_bytes;
    RowVisitor next;
} RowFilter;

static void pass_kept(void *context, const TableRows *rows) {
    const RowFilter *kept = context;
    AUTO_FREE int32_t *numbers = NEW(int32_t, rows->count);
    AUTO_FREE bool *chosen = NEW(bool, rows->count);
    id_index_find(&kept->outdated, rows->ids, rows->count, numbers);
    for (int64_t row = 0; row < rows->count; row++) {
        chosen[row] = numbers[row] < 0;
    }
    rows_pass_chosen(kept->next, rows, kept->row_bytes, chosen);
}

// Only the delta's ids are indexed.
static void visit(const ModelSource *source, const TableSpec *table, RowVisitor visitor) {
    AUTO_SCOPE;
    const SumParts *parts = source->own;
    TableChanges changes = delta_table(parts->delta, table);
    RowFilter kept = {.outdated = id_index_make(table, changes.rows.count + changes.evicted_count),
                      .row_bytes = row_size(table, source->row_type),
                      .next = visitor};
    if (!id_index_add(&kept.outdated, changes.rows.ids, changes.rows.count) ||
        !id_index_add(&kept.outdated, changes.evicted, changes.evicted_count)) {
        fail_damaged_export(parts->delta->later.tensors.path, "the table %s has an id twice",
                            table->name);
    }
    source_visit(parts->base, table, (RowVisitor){pass_kept, &kept});
    rows_pass_in_blocks(visitor, &changes.rows, kept.row_bytes);
}

const ModelSource *source_with_delta(const ModelSource *base, const Delta *delta) {
    delta_check_base(delta, base->manifest, base->row_type, base->name);
    SumParts *parts = NEW(SumParts, 1);
    *parts = (SumParts){
        .base = base, .delta = delta, .later = source_of_export(&delta->later, delta->path)};
    ModelSource sum = parts->later;
    sum.name = text_format("%s + %s", base->name, delta->path);
    sum.own = parts;
    sum.load_network = load_network;
    sum.read_rare = read_rare;
    sum.visit = visit;
    return memory_copy(&sum, sizeof sum);
}
