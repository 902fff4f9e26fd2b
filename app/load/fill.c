#include "app/load/fill.h"

bool exported_is_read_in_place(const Platform *platform, const Config *config) {
    return platform->backend->embedding == &embedding_cpu_ops &&
           !(platform->comm->exchanging && config->embedding.exchange == TYPE_I8);
}

void exported_load_network(const Exported *exported, const Net *net) {
    for (int i = 0; i < net->graph->tensor_count; i++) {
        const Tensor *tensor = net->graph->tensors[i];
        const float *values = (const float *)tensor_map_get(
            &exported->tensors, tensor->name,
            (MappedTensor){.type = TYPE_F32, .rows = tensor->rows, .columns = tensor->columns});
        weights_write(&net->weights, tensor, ARRAY_WEIGHTS,
                      values + tensor->first_row * MAX(tensor->columns, 1));
    }
}

static void load_engine(const Exported *exported, Model *model, int engine) {
    const Comm *comm = model->platform->comm;
    const EmbeddingSpec *spec = &model->layout.embedding;
    AUTO_FREE TableRows *rows = NEW(TableRows, spec->table_count);
    for (int t = 0; t < spec->table_count; t++) {
        const TableSpec *table = &spec->tables[t];
        if (table->engine != engine) {
            continue;
        }
        rows[t] =
            exported_rows(exported, table, manifest_table_rows(exported->manifest, table->name));
        const void *rare = exported_rare_row(exported, table);
        if (rare) {
            serving_set_rare(model->tables, t, rare,
                             exported->manifest->config->embedding.row_type);
        }
    }
    int repeating = -1;
    if (exported_is_read_in_place(model->platform, model->config)) {
        repeating = store_map(&model->tables->stores.items[engine], rows, spec->table_count,
                              comm->rank, comm->size);
    } else {
        for (int t = 0; t < spec->table_count && repeating < 0; t++) {
            bool distinct = rows[t].count == 0 ||
                            serving_import(model->tables, t, &rows[t], comm->rank, comm->size);
            repeating = distinct ? -1 : t;
        }
    }
    if (repeating >= 0) {
        fail_damaged_export(exported->tensors.path, "the table %s has two rows for one id",
                            spec->tables[repeating].name);
    }
}

void exported_load_texts(const Exported *exported, const Model *model, IdTexts *texts) {
    if (!config_ranks_items(model->config)) {
        return;
    }
    const TensorMap *tensors = &exported->tensors;
    const char *table = model->layout.tables->name;
    MappedTensor ids = tensor_map_find(tensors, table, "text_ids");
    MappedTensor text = tensor_map_find(tensors, table, "text");
    if ((ids.values || text.values) &&
        (ids.type != TYPE_I64 || text.type != TYPE_U8 ||
         !id_texts_add_arrays(texts, (const uint64_t *)ids.values, ids.rows,
                              (Cell){.at = text.values, .length = (size_t)text.rows}))) {
        fail_damaged_export(tensors->path, "%s/text does not have a text for each of its ids",
                            table);
    }
}

void exported_refuse_others(const Exported *exported, const Model *model, int more) {
    AUTO(names_free) Names names = json_keys(exported->tensors.header);
    int used = more + (names_find(&names, "__metadata__") >= 0) + model->net.graph->tensor_count;
    for (int t = 0; t < model->layout.embedding.table_count; t++) {
        used += (exported->row_type == TYPE_I8 ? 4 : 2) + (model->layout.tables[t].min_count > 1);
    }
    if (names.count > used) {
        fail_damaged_export(exported->tensors.path,
                            "it has tensors for which the model has no place");
    }
}

void exported_load(const Exported *exported, Model *model) {
    exported_load_network(exported, &model->net);
    for (int engine = 0; engine < model->layout.embedding.engine_count; engine++) {
        load_engine(exported, model, engine);
    }
    exported_load_texts(exported, model, model->item_texts);
    exported_refuse_others(exported, model, 2 * (model->item_texts->count > 0));
}
