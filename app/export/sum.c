// A base and its delta as one source.
#include "app/export/source.h"

typedef struct SumParts {
    const ModelSource *base;
    const Delta *delta;
} SumParts;

static void load_network(const ModelSource *source, Model *model) {
    const SumParts *parts = source->own;
    parts->base->load_network(parts->base, model);
    source_load_exported(&parts->delta->later, model, model->layout.table_names.count);
    TableChanges items = delta_table(parts->delta, model->layout.tables);
    id_texts_remove(model->item_texts, items.evicted, items.evicted_count);
}

static const void *rare_row(const ModelSource *source, const TableSpec *table) {
    const SumParts *parts = source->own;
    return exported_rare_row(&parts->delta->later, table);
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
    REQUIRE(id_index_add(&kept.outdated, changes.rows.ids, changes.rows.count));
    REQUIRE(id_index_add(&kept.outdated, changes.evicted, changes.evicted_count));
    source_visit(parts->base, table, (RowVisitor){pass_kept, &kept});
    rows_pass_in_blocks(visitor, &changes.rows, kept.row_bytes);
}

const ModelSource *source_with_delta(const ModelSource *base, const Delta *delta) {
    delta_check_base(delta, base->manifest, base->row_type, base->name);
    SumParts parts = {.base = base, .delta = delta};
    ModelSource sum = {.name = text_format("%s + %s", base->name, delta->path),
                       .manifest = delta->later.manifest,
                       .unseen = delta->later.unseen,
                       .row_type = base->row_type,
                       .own = memory_copy(&parts, sizeof parts),
                       .load_network = load_network,
                       .rare_row = rare_row,
                       .visit = visit};
    return memory_copy(&sum, sizeof sum);
}
