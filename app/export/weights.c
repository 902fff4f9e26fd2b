#include "app/export/export.h"

#include "app/checkpoint/tables.h"
#include "app/export/safetensors.h"

typedef struct TableCopy {
    Export *export;
    const TensorFile *file;
    int32_t table;
    FileTensor *ids, *weights;
    int64_t rows;
} TableCopy;

// The model gets the rows that the examples' cells and buckets may read.
static void copy_rows(void *context, const uint64_t *ids, const void *weights, int64_t count) {
    TableCopy *copy = context;
    const Model *model = copy->export->model;
    const EmbeddingSpec *spec = &model->layout.embedding;
    copy->rows += count;
    REQUIRE(copy->rows <= copy->ids->rows);
    tensor_file_append(copy->file, copy->ids, ids, count);
    tensor_file_append(copy->file, copy->weights, weights, count);

    TableSample *sample = &copy->export->samples[copy->table];
    for (int64_t row = 0; row < count; row++) {
        uint64_t id = ids[row];
        if (!sample_add(sample, id) && id > (uint64_t)model->transform.buckets) {
            continue;
        }
        char *values = (char *)weights + (size_t)row * spec->tables[copy->table].row.width *
                                             type_size(spec->row_type);
        tables_import(
            model->tables,
            &(RowChunk){.count = 1, .tables = &copy->table, .ids = &id, .weights = values});
    }
}

static void copy_rare_row(const TableCopy *copy, const char *table, FileTensor *rare) {
    AUTO_FREE void *values = memory_alloc((size_t)rare->rows, type_size(rare->type));
    REQUIRE(
        checkpoint_read_rare(copy->export->checkpoint, table, (int)rare->rows, rare->type, values));
    tensor_file_append(copy->file, rare, values, rare->rows);
    tables_import_rare(copy->export->model->tables, copy->table, values, NULL);
}

static void copy_dense(const Net *net, const TensorFile *file, FileTensor *tensors) {
    for (int i = 0; i < net->graph->tensor_count; i++) {
        AUTO_FREE float *values = NEW(float, (tensors[i].rows * MAX(tensors[i].columns, 1)));
        weights_read(&net->weights, net->graph->tensors[i], 0, values);
        tensor_file_append(file, &tensors[i], values, tensors[i].rows);
    }
}

void export_write_weights(Export *export, const Partial *output) {
    const Manifest *manifest = export->checkpoint->manifest;
    const EmbeddingSpec *spec = &export->model->layout.embedding;
    const Net *net = &export->model->net;
    const IdTexts *texts = export->model->item_texts;
    int tables = spec->table_count, has_texts = texts->count > 0;
    int count = 2 * tables + has_texts + net->graph->tensor_count;
    FileTensor *all = NEW(FileTensor, count + tables + has_texts), *ids = all;
    FileTensor *text_ids = ids + tables, *dense = text_ids + has_texts;
    FileTensor *weights = dense + net->graph->tensor_count, *rare = weights + tables;
    for (int i = 0; i < net->graph->tensor_count; i++) {
        const Tensor *tensor = net->graph->tensors[i];
        dense[i] = (FileTensor){.name = text_copy(tensor->name),
                                .type = TYPE_F32,
                                .rows = tensor->rows,
                                .columns = tensor->columns};
    }
    for (int t = 0; t < tables; t++) {
        const char *table = manifest->tables.items[t];
        int64_t rows = manifest->table_rows[t], width = spec->tables[t].row.width;
        ids[t] = (FileTensor){.name = text_format("%s/ids", table), .type = TYPE_I64, .rows = rows};
        weights[t] = (FileTensor){.name = text_format("%s/weights", table),
                                  .type = spec->row_type,
                                  .rows = rows,
                                  .columns = width};
        if (spec->tables[t].min_count > 1) {
            all[count++] = (FileTensor){
                .name = text_format("%s/rare", table), .type = spec->row_type, .rows = width};
        }
    }
    if (has_texts) {
        const char *table = spec->tables->name;
        *text_ids = (FileTensor){
            .name = text_format("%s/text_ids", table), .type = TYPE_I64, .rows = texts->count};
        all[count++] = (FileTensor){.name = text_format("%s/text", table),
                                    .type = TYPE_U8,
                                    .rows = (int64_t)texts->text.length};
    }

    TensorFile file = tensor_file_begin(output->descriptor, output->target, all, count);
    if (has_texts) {
        tensor_file_append(&file, text_ids, texts->ids, texts->count);
        tensor_file_append(&file, &all[count - 1], texts->text.chars, (int64_t)texts->text.length);
    }
    copy_dense(net, &file, dense);
    for (int t = 0; t < tables; t++) {
        TableCopy copy = {
            .export = export, .file = &file, .table = t, .ids = &ids[t], .weights = &weights[t]};
        const char *table = manifest->tables.items[t];
        checkpoint_visit_table(export->checkpoint, table, spec->tables[t].row.width, spec->row_type,
                               copy_rows, &copy);
        REQUIRE(copy.rows == ids[t].rows);
        if (spec->tables[t].min_count > 1) {
            copy_rare_row(&copy, table, rare++);
        }
    }
}
