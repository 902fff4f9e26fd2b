#include "app/export/source.h"

#include "app/checkpoint/parts.h"
#include "app/checkpoint/tables.h"
#include "app/load/fill.h"
#include "runtime/base/heartbeat.h"

static void load_from_checkpoint(const ModelSource *source, Model *model) {
    dense_load(source->own, model, LOAD_WEIGHTS);
}

static const void *rare_row_of_checkpoint(const ModelSource *source, const TableSpec *table) {
    char *row = NEW(char, row_size(table, source->row_type));
    REQUIRE(
        checkpoint_read_rare(source->own, table->name, table->row.width, source->row_type, row));
    return row;
}

static void pass_on(void *visitor, const uint64_t *ids, const void *weights, int64_t count) {
    rows_pass(*(RowVisitor *)visitor, &(TableRows){.count = count, .ids = ids, .weights = weights});
}

static void visit_checkpoint(const ModelSource *source, const TableSpec *table,
                             RowVisitor visitor) {
    checkpoint_visit_table(source->own, table->name, table->row.width, source->row_type, pass_on,
                           &visitor);
}

static ModelSource source_of_checkpoint(const Checkpoint *checkpoint) {
    return (ModelSource){.name = checkpoint->path,
                         .manifest = checkpoint->manifest,
                         .unseen = checkpoint_unseen_shares(checkpoint),
                         .row_type = checkpoint->manifest->config->embedding.row_type,
                         .own = checkpoint,
                         .load_network = load_from_checkpoint,
                         .rare_row = rare_row_of_checkpoint,
                         .visit = visit_checkpoint};
}

void source_load_exported(const Exported *exported, Model *model, int more) {
    bool has_texts = config_ranks_items(model->config) &&
                     tensor_map_find(&exported->tensors, model->layout.tables->name, "text").values;
    exported_load_network(exported, &model->net);
    exported_load_texts(exported, model, model->item_texts);
    exported_refuse_others(exported, model, more + 2 * has_texts);
}

static void load_from_export(const ModelSource *source, Model *model) {
    source_load_exported(source->own, model, 0);
}

static const void *rare_row_of_export(const ModelSource *source, const TableSpec *table) {
    return exported_rare_row(source->own, table);
}

static void visit_export(const ModelSource *source, const TableSpec *table, RowVisitor visitor) {
    TableRows rows = exported_rows(source->own, table, source_count_rows(source, table));
    rows_pass_in_blocks(visitor, &rows, row_size(table, source->row_type));
}

static ModelSource source_of_export(const Exported *exported, const char *name) {
    return (ModelSource){.name = name,
                         .manifest = exported->manifest,
                         .unseen = exported->unseen,
                         .row_type = exported->row_type,
                         .own = exported,
                         .load_network = load_from_export,
                         .rare_row = rare_row_of_export,
                         .visit = visit_export};
}

const ModelSource *source_open(const char *path) {
    ModelSource *source = NEW(ModelSource, 1);
    if (exported_is_at(path)) {
        Exported exported = exported_open(path);
        *source = source_of_export(memory_copy(&exported, sizeof exported), path);
    } else {
        *source = source_of_checkpoint(checkpoint_open(&comm_alone, path, false));
    }
    return source;
}

int64_t source_count_rows(const ModelSource *source, const TableSpec *table) {
    return manifest_table_rows(source->manifest, table->name);
}

typedef struct RowCounter {
    RowVisitor next;
    int64_t left;
} RowCounter;

static void count_rows(void *context, const TableRows *rows) {
    RowCounter *counter = context;
    counter->left -= rows->count;
    if (counter->left >= 0) {
        rows_pass(counter->next, rows);
    }
    heartbeat_tick();
}

void source_visit(const ModelSource *source, const TableSpec *table, RowVisitor visitor) {
    int64_t count = source_count_rows(source, table);
    RowCounter counter = {.next = visitor, .left = count};
    source->visit(source, table, (RowVisitor){count_rows, &counter});
    if (counter.left != 0) {
        fail(EXIT_INPUT, "%s: the table %s has %lld rows, and its manifest gives it %lld",
             source->name, table->name, (long long)(count - counter.left), (long long)count);
    }
}
