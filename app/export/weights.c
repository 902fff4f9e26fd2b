// model.safetensors and delta.safetensors.
#include "app/export/parts.h"

#include "app/export/safetensors.h"

typedef struct TableWriter {
    Export *export;
    const TensorFile *file;
    int32_t table;
    const TableSpec *spec;
    const TableDifference *difference; // or NULL, to write all rows
    FileTensor *evicted, *ids, *weights, *scales, *offsets, *rare;
    int64_t rows_seen, base_rows_seen;
} TableWriter;

static FileTensor *declare(TensorFile *file, const TableSpec *table, const char *leaf, Type type,
                           int64_t rows) {
    return tensor_file_declare(
        file,
        (FileTensor){.name = text_format("%s/%s", table->name, leaf), .type = type, .rows = rows});
}

// A delta's file is told from an export's by its first tensor.
static TableWriter declare_table(Export *export, TensorFile *file, int table) {
    const ModelSource *source = export->source;
    const TableSpec *spec = &export->model->layout.tables[table];
    TableWriter writer = {.export = export, .file = file, .table = table, .spec = spec};
    int64_t rows = source_count_rows(source, spec);
    if (export->base) {
        writer.difference = &export->differences[table];
        writer.evicted = declare(file, spec, "evicted", TYPE_I64, writer.difference->evicted.count);
        rows = writer.difference->changed.count;
    }
    writer.ids = declare(file, spec, "ids", TYPE_I64, rows);
    writer.weights = declare(file, spec, "weights", source->row_type, rows);
    writer.weights->columns = spec->row.width;
    if (source->row_type == TYPE_I8) {
        writer.scales = declare(file, spec, "scales", TYPE_F32, rows);
        writer.offsets = declare(file, spec, "offsets", TYPE_F32, rows);
    }
    if (spec->min_count > 1) {
        writer.rare = declare(file, spec, "rare", source->manifest->config->embedding.row_type,
                              spec->row.width);
    }
    return writer;
}

// To be freed.
static float *row_as_floats(const TableRows *rows, int64_t row, Type type, int width) {
    float *values = NEW(float, width);
    for (int i = 0; i < width; i++) {
        size_t at = (size_t)(row * width + i);
        values[i] = rows->scales ? fmaf(((const int8_t *)rows->weights)[at], rows->scales[row],
                                        rows->offsets[row])
                                 : typed_load(rows->weights, type, at);
    }
    return values;
}

// The model gets the rows that the examples' cells and buckets may read.
static void sample_rows(TableWriter *writer, const TableRows *rows) {
    const Model *model = writer->export->model;
    for (int64_t row = 0; row < rows->count; row++) {
        uint64_t id = rows->ids[row];
        if (sample_add(&writer->export->samples[writer->table], id) ||
            id <= (uint64_t)model->transform.buckets) {
            AUTO_FREE float *values =
                row_as_floats(rows, row, writer->weights->type, writer->spec->row.width);
            tables_import(
                model->tables,
                &(RowChunk){.count = 1, .tables = &writer->table, .ids = &id, .weights = values});
        }
    }
}

static void write_rows(void *context, const TableRows *rows) {
    const TableWriter *writer = context;
    tensor_file_append(writer->file, writer->ids, rows->ids, rows->count);
    tensor_file_append(writer->file, writer->weights, rows->weights, rows->count);
    if (writer->scales) {
        tensor_file_append(writer->file, writer->scales, rows->scales, rows->count);
        tensor_file_append(writer->file, writer->offsets, rows->offsets, rows->count);
    }
}

static void take_rows(void *context, const TableRows *rows) {
    TableWriter *writer = context;
    sample_rows(writer, rows);
    if (!writer->difference) {
        write_rows(writer, rows);
        return;
    }
    AUTO_FREE bool *changed = NEW(bool, rows->count);
    for (int64_t row = 0; row < rows->count; row++) {
        changed[row] = row_is_marked(&writer->difference->changed, writer->rows_seen++);
    }
    rows_pass_chosen((RowVisitor){write_rows, writer}, rows,
                     row_size(writer->spec, writer->weights->type), changed);
}

static void take_evicted(void *context, const TableRows *rows) {
    TableWriter *writer = context;
    AUTO_FREE uint64_t *ids = NEW(uint64_t, rows->count);
    int64_t count = 0;
    for (int64_t row = 0; row < rows->count; row++) {
        ids[count] = rows->ids[row];
        count += row_is_marked(&writer->difference->evicted, writer->base_rows_seen++);
    }
    tensor_file_append(writer->file, writer->evicted, ids, count);
}

static void write_rare_row(const TableWriter *writer) {
    const ModelSource *source = writer->export->source;
    const void *row = source->rare_row(source, writer->spec);
    tensor_file_append(writer->file, writer->rare, row, writer->rare->rows);
    AUTO_FREE float *values =
        row_as_floats(&(TableRows){.weights = row}, 0, writer->rare->type, writer->spec->row.width);
    tables_import_rare(writer->export->model->tables, writer->table, values, NULL);
}

static void write_table(TableWriter *writer) {
    source_visit(writer->export->source, writer->spec, (RowVisitor){take_rows, writer});
    if (writer->evicted && writer->evicted->rows > 0) {
        source_visit(writer->export->base, writer->spec, (RowVisitor){take_evicted, writer});
    }
    if (writer->rare) {
        write_rare_row(writer);
    }
}

void export_write_weights(Export *export, const Partial *output) {
    const Layout *layout = &export->model->layout;
    const Net *net = &export->model->net;
    TensorFile file = {.name = output->target, .descriptor = output->descriptor};
    for (int i = 0; i < net->graph->tensor_count; i++) {
        const Tensor *tensor = net->graph->tensors[i];
        tensor_file_declare(&file, (FileTensor){.name = text_copy(tensor->name),
                                                .type = TYPE_F32,
                                                .rows = tensor->rows,
                                                .columns = tensor->columns});
    }
    TableWriter *tables = NEW(TableWriter, layout->table_names.count);
    for (int t = 0; t < layout->table_names.count; t++) {
        tables[t] = declare_table(export, &file, t);
    }
    const IdTexts *texts = export->texts;
    FileTensor *text_ids = NULL, *text = NULL;
    if (texts->count > 0) {
        text_ids = declare(&file, layout->tables, "text_ids", TYPE_I64, texts->count);
        text = declare(&file, layout->tables, "text", TYPE_U8, (int64_t)texts->text.length);
    }

    tensor_file_begin(&file);
    for (int i = 0; i < net->graph->tensor_count; i++) {
        FileTensor *tensor = file.tensors[i];
        AUTO_FREE float *values = NEW(float, (tensor->rows * MAX(tensor->columns, 1)));
        weights_read(&net->weights, net->graph->tensors[i], 0, values);
        tensor_file_append(&file, tensor, values, tensor->rows);
    }
    for (int t = 0; t < layout->table_names.count; t++) {
        write_table(&tables[t]);
    }
    if (text) {
        tensor_file_append(&file, text_ids, texts->ids, text_ids->rows);
        tensor_file_append(&file, text, texts->text.chars, text->rows);
    }
}
