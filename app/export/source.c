#include "app/export/source.h"

#include "app/checkpoint/parts.h"
#include "app/checkpoint/tables.h"
#include "runtime/base/heartbeat.h"

static void load_from_checkpoint(const ModelSource *source, Model *model) {
    dense_load(source->own, model, LOAD_WEIGHTS);
}

static void read_rare_of_checkpoint(const ModelSource *source, const TableSpec *table,
                                    void *values) {
    REQUIRE(
        checkpoint_read_rare(source->own, table->name, table->row.width, source->row_type, values));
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
                         .read_rare = read_rare_of_checkpoint,
                         .visit = visit_checkpoint};
}

static void load_from_export(const ModelSource *source, Model *model) {
    const TensorMap *tensors = &((const Exported *)source->own)->tensors;
    for (int i = 0; i < model->net.graph->tensor_count; i++) {
        const Tensor *tensor = model->net.graph->tensors[i];
        MappedTensor shape = {.type = TYPE_F32, .rows = tensor->rows, .columns = tensor->columns};
        weights_write(&model->net.weights, tensor, ARRAY_WEIGHTS,
                      (const float *)tensor_map_get(tensors, tensor->name, shape));
    }
    MappedTensor ids = tensor_map_find(tensors, model->layout.tables->name, "text_ids");
    MappedTensor text = tensor_map_find(tensors, model->layout.tables->name, "text");
    id_texts_add_arrays(model->item_texts, (const uint64_t *)ids.values, ids.rows,
                        (Cell){.at = text.values, .length = (size_t)text.rows});
}

static void read_rare_of_export(const ModelSource *source, const TableSpec *table, void *values) {
    const Exported *exported = source->own;
    AUTO_FREE char *name = text_format("%s/rare", table->name);
    MappedTensor rare = {.type = source->manifest->config->embedding.row_type,
                         .rows = table->row.width};
    memcpy(values, tensor_map_get(&exported->tensors, name, rare), row_size(table, rare.type));
}

static void visit_export(const ModelSource *source, const TableSpec *table, RowVisitor visitor) {
    TableRows rows = exported_rows(source->own, table, source_count_rows(source, table));
    rows_pass_in_blocks(visitor, &rows, row_size(table, source->row_type));
}

ModelSource source_of_export(const Exported *exported, const char *name) {
    return (ModelSource){.name = name,
                         .manifest = exported->manifest,
                         .unseen = exported->unseen,
                         .row_type = exported->row_type,
                         .own = exported,
                         .load_network = load_from_export,
                         .read_rare = read_rare_of_export,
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
    return exported_count_rows(source->manifest, table->name);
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
